package servicetest

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/run/sharedserver"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/service"
)

// laterTests is more than a container has slots, so that a later test gets an earlier one's slot.
const laterTests = 20

// runIsolation runs the tests that hold wherever the server runs.
func (s Subject) runIsolation(t *testing.T) {
	t.Run("NeighboursAreApart", s.neighboursAreApart)
	t.Run("LaterTestsSeeNothingOfALeakedClient", s.leakedClient)
	t.Run("CleanupEndsThePartEarly", func(t *testing.T) { s.cleansUpEarly(t, s.New(t)) })
}

func (s Subject) neighboursAreApart(t *testing.T) {
	first, second := s.New(t), s.New(t)
	a, b := s.dial(t, first.URL), s.dial(t, second.URL)
	put(t, a, "first")
	wantValue(t, b, "")
	put(t, b, "second")
	wantValue(t, a, "first")

	// The first test's login, aimed at the second test's address and part.
	borrowed, err := url.Parse(second.URL)
	expect.NoError(t, err)
	borrowed.User = url.UserPassword(first.User, first.Password)
	expect.NoError(t, s.refuses(borrowed.String()))

	expect.NoError(t, first.Cleanup(t.Context()))
	wantValue(t, b, "second")
}

func (s Subject) leakedClient(t *testing.T) {
	var leaked Client
	var leakedURL string
	parent := t
	if !t.Run("earlier", func(t *testing.T) {
		leakedURL = s.New(t).URL
		leaked = s.dial(parent, leakedURL)
		put(t, leaked, "earlier")
	}) {
		return
	}
	ctx, stop := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	defer writer.Wait()
	defer stop()
	writer.Go(func() {
		for ctx.Err() == nil {
			attempt, cancel := context.WithTimeout(ctx, refusalWait)
			if leaked.Put(attempt, Key, "leaked") == nil {
				t.Error("the client of a test that has ended can still write")
				stop()
			}
			cancel()
			time.Sleep(5 * time.Millisecond)
		}
	})
	for range laterTests {
		t.Run("later", func(t *testing.T) {
			s.wholeTest(t, s.New(t).URL, "later")
		})
	}
	expect.NoError(t, s.refuses(leakedURL))
}

func (s Subject) cleansUpEarly(t *testing.T, h *service.Handle) {
	expect.NoError(t, h.Via(h.Addr()).Cleanup(t.Context()))
	put(t, s.dial(t, h.URL), "alive")
	expect.NoError(t, h.Cleanup(t.Context()))
	expect.NoError(t, s.refuses(h.URL))
	expect.NoError(t, h.Cleanup(t.Context()))
}

func (s Subject) insideAndVia(t *testing.T, h *service.Handle) {
	if want := net.JoinHostPort(h.Host, strconv.Itoa(h.Port)); h.Addr() != want {
		t.Errorf("Addr is %s, want %s", h.Addr(), want)
	}
	in := h.Inside
	if want := h.Via(net.JoinHostPort(in.Host, strconv.Itoa(in.Port))).URL; in.URL != want {
		t.Errorf("Inside.URL is %s, want %s", in.URL, want)
	}
	// The client's only way to the server is a container that dials the inside address.
	relay := docker.Default(t).Serve(t, docker.Options{
		Image: "busybox:latest", Port: 9000, Networks: []docker.Link{{Network: in.Network}},
		Command: []string{"nc", "-ll", "-p", "9000", "-e", "nc", in.Host, strconv.Itoa(in.Port)},
	})
	via := h.Via(relay.Addr())
	s.wholeTest(t, via.URL, "relayed")
	put(t, s.dial(t, via.URL), "again")
	wantValue(t, s.dial(t, h.URL), "again")
	expect.NoError(t, relay.Cleanup(t.Context()))
	expect.NoError(t, s.refuses(via.URL))
}

func (s Subject) hundredAtOnce(t *testing.T) {
	const tests = 100
	first, e := s.New(t).ContainerID, serverEngine(t)
	var containers sync.Map
	var holding, done sync.WaitGroup
	holding.Add(tests)
	for i := range tests {
		done.Go(func() {
			arrive := sync.OnceFunc(holding.Done)
			defer arrive() // also if the test fails, or -run leaves it out
			t.Run(fmt.Sprint(i), func(t *testing.T) {
				h := s.New(t)
				containers.Store(h.ContainerID, nil)
				c, value := s.dial(t, h.URL), fmt.Sprint("test", i)
				put(t, c, value)
				arrive()
				holding.Wait()
				wantValue(t, c, value)
			})
		})
	}
	done.Wait()
	// Any further containers would push other packages' servers over the engine's limit.
	for id := range containers.Range {
		if id != first {
			expect.NoError(t, sharedserver.Retire(t.Context(), e, id.(string)))
		}
	}
}

func (s Subject) start(t *testing.T) {
	if soak || !s.SlowToStart {
		t.Run("IsKeptAfterAFailure", func(t *testing.T) { s.keptUntilPrune(t, s.Start) })
	}
	t.Run("IsTheTestsOwn", func(t *testing.T) {
		h := s.Start(t)
		if h.Server == nil || h.Server.ID != h.ContainerID || h.ContainerID == s.New(t).ContainerID {
			t.Fatalf("want a container of the test's own, got %+v", h)
		}
		s.insideAndVia(t, h)
		s.cleansUpEarly(t, h)
		if _, err := h.Server.Inspect(t.Context()); err == nil {
			t.Error("the container is still there after Cleanup")
		}
	})
}
