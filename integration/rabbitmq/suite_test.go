//go:build engine

// These tests run package rabbitmq against the real server, through amqp091-go.
package rabbitmq_test

import (
	"context"
	"errors"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leaktest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/servicetest"
	"github.com/zukhruf-testing/zukhruf/rabbitmq"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

func TestConformance(t *testing.T) {
	servicetest.Run(t, servicetest.Subject{
		Kind:        "rabbitmq",
		SlowToStart: true,
		New:         func(t testing.TB) *rabbitmq.Handle { return rabbitmq.New(t, rabbitmq.Options{}) },
		Start:       func(t testing.TB) *rabbitmq.Handle { return rabbitmq.Start(t, rabbitmq.Options{}) },
		AdminURL: func(t testing.TB) string {
			h := rabbitmq.Start(t, rabbitmq.Options{})
			management, err := h.Server.AddrOf(rabbitmq.ManagementPort)
			expect.NoError(t, err)
			return h.URL + "?management=http://" + management
		},
		Dial:  dial,
		Major: "4",
		Pinned: func(t testing.TB, major string) {
			rabbitmq.New(t, rabbitmq.Options{Image: "rabbitmq:" + major + "-management"})
		},
	})
}

// store keeps a key's value as the only message of a queue.
type store struct {
	*amqp.Connection
	channel *amqp.Channel
}

func dial(ctx context.Context, url string) (servicetest.Client, error) {
	// The server takes three seconds to refuse a login, so the handshake gets ctx's deadline.
	timeout := time.Minute
	if deadline, ok := ctx.Deadline(); ok {
		timeout = time.Until(deadline)
	}
	conn, err := amqp.DialConfig(url, amqp.Config{Dial: amqp.DefaultDial(timeout)})
	if err != nil {
		return nil, err
	}
	channel, err := conn.Channel()
	if err == nil {
		err = channel.Confirm(false)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return store{conn, channel}, nil
}

func (s store) declare(key string) error {
	_, err := s.channel.QueueDeclare(key, true, false, false, false, amqp.Table{"x-max-length": 1})
	return err
}

func (s store) Put(ctx context.Context, key, value string) error {
	if err := s.declare(key); err != nil {
		return err
	}
	confirmation, err := s.channel.PublishWithDeferredConfirmWithContext(ctx, "", key, false, false, amqp.Publishing{Body: []byte(value)})
	if err != nil {
		return err
	}
	if accepted, err := confirmation.WaitContext(ctx); !accepted {
		return errors.Join(err, errors.New("the server did not confirm the message"))
	}
	return nil
}

func (s store) Get(_ context.Context, key string) (string, error) {
	if err := s.declare(key); err != nil {
		return "", err
	}
	message, _, err := s.channel.Get(key, true)
	return string(message.Body), err
}
