//go:build engine

// These tests run package redis against the real servers, through go-redis.
package redis_test

import (
	"context"
	"errors"
	"net"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"github.com/zukhruf-testing/zukhruf/internal/testing/leaktest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/servicetest"
	"github.com/zukhruf-testing/zukhruf/redis"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

func TestConformance(t *testing.T) { servicetest.Run(t, subject(redis.Options{})) }

func subject(o redis.Options) servicetest.Subject {
	return servicetest.Subject{
		Kind:        "redis",
		New:         func(t testing.TB) *redis.Handle { return redis.New(t, o) },
		Start:       func(t testing.TB) *redis.Handle { return redis.Start(t, o) },
		Local:       true,
		ConnectArgs: []string{"GET", servicetest.Key},
		Dial:        dial,
	}
}

func open(url string) (*goredis.Client, error) {
	o, err := goredis.ParseURL(url)
	if err != nil {
		return nil, err
	}
	o.ContextTimeoutEnabled, o.MaxRetries = true, -1
	return goredis.NewClient(o), nil
}

type store struct {
	client   *goredis.Client
	endDials context.CancelFunc
}

// dial returns a client whose dials end when it is closed. go-redis would go on dialling a
// deleted pod's address, which stays silent, and the leak check would find that.
func dial(_ context.Context, url string) (servicetest.Client, error) {
	c, err := open(url)
	if err != nil {
		return nil, err
	}
	dialing, endDials := context.WithCancel(context.Background())
	c.Options().Dialer = func(_ context.Context, network, addr string) (net.Conn, error) {
		return (&net.Dialer{Timeout: c.Options().DialTimeout}).DialContext(dialing, network, addr)
	}
	return store{c, endDials}, nil
}

func (s store) Close() error {
	defer s.endDials()
	return s.client.Close()
}

func (s store) Put(ctx context.Context, key, value string) error {
	return s.client.Set(ctx, key, value, 0).Err()
}

func (s store) Get(ctx context.Context, key string) (string, error) {
	value, err := s.client.Get(ctx, key).Result()
	if errors.Is(err, goredis.Nil) {
		return "", nil
	}
	return value, err
}
