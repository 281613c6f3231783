//go:build engine

// These tests run package nats against the real server, through nats.go.
package nats_test

import (
	"context"
	"errors"
	"testing"
	"time"

	gonats "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/zukhruf-testing/zukhruf/internal/testing/leaktest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/servicetest"
	"github.com/zukhruf-testing/zukhruf/nats"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

func TestConformance(t *testing.T) {
	servicetest.Run(t, servicetest.Subject{
		Kind:  "nats",
		New:   func(t testing.TB) *nats.Handle { return nats.New(t, nats.Options{}) },
		Start: func(t testing.TB) *nats.Handle { return nats.Start(t, nats.Options{}) },
		Dial:  dial,
		Local: true,
	})
}

// store keeps its values in a JetStream bucket on disk.
type store struct {
	conn   *gonats.Conn
	bucket jetstream.KeyValue
}

func dial(ctx context.Context, url string) (servicetest.Client, error) {
	timeout := time.Minute
	if deadline, ok := ctx.Deadline(); ok { // a deleted pod's address does not refuse a connection, but stays silent
		timeout = time.Until(deadline)
	}
	// It reconnects at once and for ever, as the most harmful leaked client would.
	conn, err := gonats.Connect(url, gonats.Timeout(timeout), gonats.MaxReconnects(-1), gonats.IgnoreAuthErrorAbort(),
		gonats.ReconnectWait(5*time.Millisecond), gonats.ReconnectJitter(0, 0), gonats.ErrorHandler(func(*gonats.Conn, *gonats.Subscription, error) {}))
	if err != nil {
		return nil, err
	}
	s := store{conn: conn}
	js, err := jetstream.New(conn)
	if err == nil {
		s.bucket, err = js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: "values"})
	}
	if err != nil {
		conn.Close()
	}
	return s, err
}

func (s store) Close() error {
	s.conn.Close()
	return nil
}

func (s store) Put(ctx context.Context, key, value string) error {
	_, err := s.bucket.PutString(ctx, key, value)
	return err
}

func (s store) Get(ctx context.Context, key string) (string, error) {
	entry, err := s.bucket.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return string(entry.Value()), nil
}
