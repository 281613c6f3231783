package service_test

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/db/server"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leaktest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/service"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

// shelf is an existing server in memory. Nothing dials its URL.
type shelf struct {
	url string

	mu                       sync.Mutex
	parts                    map[string]bool
	connections, open        int
	createError, dropError   error
	testsGetTheAdminPassword bool
}

func newShelf(t *testing.T, parts ...string) *shelf {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	s := &shelf{url: "shelf://admin:s3cret@" + strings.ToLower(rand.Text()) + ".invalid:7000?mode=a", parts: map[string]bool{}}
	for _, name := range parts {
		s.parts[name] = true
	}
	t.Cleanup(func() { s.awaitIdle(t) })
	return s
}

func (s *shelf) options() service.Options {
	return service.Options{Kind: "shelf", Existing: true, URL: s.url, Connect: func(_ context.Context, at service.Server) (service.Admin, error) {
		s.change(func() { s.connections, s.open = s.connections+1, s.open+1 })
		return shelfAdmin{s, at.URL}, nil
	}}
}

func (s *shelf) change(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *shelf) names() (names []string) {
	s.change(func() { names = slices.Sorted(maps.Keys(s.parts)) })
	return names
}

func (s *shelf) want(t *testing.T, names ...string) {
	t.Helper()
	if got := s.names(); !slices.Equal(got, slices.Sorted(slices.Values(names))) {
		t.Errorf("the server has %q, want %q", got, names)
	}
}

// awaitIdle waits until every administrator's client has been closed.
func (s *shelf) awaitIdle(t *testing.T) {
	t.Helper()
	if err := async.Timebox(context.Background(), func(context.Context) (err error) {
		s.change(func() {
			if s.open > 0 {
				err = errors.New("a client is still open")
			}
		})
		return err
	}, async.Options{Timeout: time.Minute, Interval: 10 * time.Millisecond}); err != nil {
		t.Error(err)
	}
}

type shelfAdmin struct {
	*shelf
	at *url.URL
}

func (a shelfAdmin) Create(_ context.Context, name, password string) (_ *url.URL, err error) {
	u := *a.at
	a.change(func() {
		if a.parts[name], u.Path, err = true, "/"+name, a.createError; !a.testsGetTheAdminPassword {
			u.User = url.UserPassword(name, password)
		}
	})
	return &u, err
}

func (a shelfAdmin) Drop(_ context.Context, name string) (err error) {
	a.change(func() {
		if err = a.dropError; err == nil {
			delete(a.parts, name)
		}
	})
	return err
}

func (a shelfAdmin) List(context.Context) ([]string, error) { return a.names(), nil }

func (a shelfAdmin) Close() error {
	a.change(func() { a.open-- })
	return nil
}

func TestOnlyTheNamedImagesTagGivesAMajorVersion(t *testing.T) {
	for image, want := range map[string]string{
		"mongo:7.0": "7", "mongo:10-noble": "10", "mirror.example:5000/library/mongo:8@sha256:0123": "8",
		"": "", "mongo": "", "mongo:latest": "", "shop/my-mongo:2": "", "mongo:5000/shop": "",
	} {
		if got := service.MajorVersion(image, "mongo"); got != want {
			t.Errorf("%q gives %q, want %q", image, got, want)
		}
	}
}

func TestTestsShareOneAdminAndEachPartEndsWithItsTest(t *testing.T) {
	s := newShelf(t)
	t.Setenv("ZUKHRUF_TESTING_SHELF_URL", s.url)
	o := s.options()
	o.URL = ""
	outer := service.New(t, o)
	t.Run("inner", func(t *testing.T) { s.want(t, outer.Name, service.New(t, o).Name) })
	s.want(t, outer.Name)
	if s.connections != 1 {
		t.Errorf("Connect was called %d times, want once", s.connections)
	}
	want := "shelf://" + outer.Name + ":" + outer.Password + "@[::1]:9/" + outer.Name + "?mode=a"
	if via := outer.Via("[::1]:9"); via.URL != want || via.Host != "::1" || via.Port != 9 || outer.Port != 7000 || outer.Inside != (service.Address{}) {
		t.Errorf("got %+v and, from Via, %+v; want the URL %s", outer, via, want)
	}
}

func TestOnlyOurOwnExpiredPartsAreDropped(t *testing.T) {
	old := time.Now().Add(-25 * time.Hour)
	expired, recent := server.PartNameAt(old), server.PartNameAt(time.Now().Add(-23*time.Hour))
	wrongChecksum := server.PartNameAt(old)[:26] + expired[26:]
	others := []string{recent, wrongChecksum, expired + "copy", expired[:31], "zukhruf1", "orders", "../" + expired[3:]}
	s := newShelf(t, append(slices.Clone(others), expired)...)
	s.want(t, append(others, service.New(t, s.options()).Name)...)
}

func TestAFailedCreateIsUndone(t *testing.T) {
	s := newShelf(t)
	s.createError = errors.New("over quota")
	spytest.Fails(t, func(t testing.TB) { service.New(t, s.options()) }, "creating a shelf lease: over quota")
	s.want(t)
}

func TestAFailedDropFailsTheTestAndALaterSessionFinishesIt(t *testing.T) {
	t.Setenv("ZUKHRUF_TESTING_KEEP", "")
	s := newShelf(t)
	s.dropError = errors.New("read only")
	spytest.Fails(t, func(t testing.TB) { service.New(t, s.options()) }, "dropping shelf lease", "read only")
	s.awaitIdle(t)
	s.change(func() { s.dropError = nil })
	s.want(t, service.New(t, s.options()).Name)
}

func TestAKeptPartOutlivesItsSessionAndItsLogHidesTheUsersPassword(t *testing.T) {
	t.Setenv("ZUKHRUF_TESTING_KEEP", "failed")
	s := newShelf(t)
	s.testsGetTheAdminPassword = true
	var kept string
	log := spytest.Fails(t, func(t testing.TB) {
		kept = service.New(t, s.options()).Name
		t.Fail()
	}, "kept shelf lease zukhruf1", "dropped after a day")
	if strings.Contains(log, "s3cret") {
		t.Errorf("the log has the administrator's password:\n%s", log)
	}
	s.awaitIdle(t)
	s.want(t, kept, service.New(t, s.options()).Name)
}

func TestBadOptionsAreRefusedByName(t *testing.T) {
	s := newShelf(t)
	for want, edit := range map[string]func(*service.Options){
		"needs a Kind":                 func(o *service.Options) { o.Kind = "" },
		"either Connect or PerTest":    func(o *service.Options) { o.PerTest = new(service.PerTest) },
		"PerTest needs Config":         func(o *service.Options) { o.Connect, o.PerTest = nil, new(service.PerTest) },
		"cannot keep this service's":   func(o *service.Options) { o.Existing = false },
		"password percent-encoded":     func(o *service.Options) { o.URL = "shelf://admin:s3cret/@host.invalid" },
		"scheme://user:password@host:": func(o *service.Options) { o.URL = "host.invalid" },
	} {
		o := s.options()
		edit(&o)
		if log := spytest.Fails(t, func(t testing.TB) { service.New(t, o) }, want); strings.Contains(log, "s3cret") {
			t.Errorf("the error has the password: %s", log)
		}
	}
	spytest.Fails(t, func(t testing.TB) { service.Start(t, s.options()) }, "Options.URL is for New")
}

func TestViaPanicsAtABadAddress(t *testing.T) {
	h := service.New(t, newShelf(t).options())
	for _, addr := range []string{"", "host", "host:0", "host:65536", "host:http"} {
		func() {
			defer func() {
				if said, _ := recover().(string); !strings.Contains(said, "host:port") {
					t.Errorf("Via(%q) said %q", addr, said)
				}
			}()
			h.Via(addr)
		}()
	}
}
