package database_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	_ "modernc.org/sqlite"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/acquire"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leaktest"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

func openMemory(string) (*sql.DB, error) { return sql.Open("sqlite", ":memory:") }

// server is a dialect with logins and addresses, whose pools are SQLite's.
var server = database.Driver{
	Open: openMemory,
	Render: func(l database.Login) (dsn, url string) {
		dsn = fmt.Sprintf("%s:%s@%s:%d/%s", l.User, l.Password, l.Host, l.Port, l.Name)
		return dsn, "x://" + dsn
	},
}

func newHandle(t *testing.T, d database.Driver, release func(context.Context) error) *database.Handle {
	t.Helper()
	h, err := database.New(d, database.Handle{
		Host: "host", Port: 1, Ports: map[string]int{"native": 1, "http": 2}, User: "owner", Password: "secret", Name: "db",
		Inside: database.Address{Network: "net", Host: "alias", Port: 3},
	}, release)
	if err != nil {
		t.Fatal(err)
	}
	acquire.Cleanup(t, "the handle", h.Cleanup)
	return h
}

func TestAsAndViaChangeTheCopyAlone(t *testing.T) {
	t.Parallel()
	h := newHandle(t, server, nil)
	proxied := h.Via("proxy:9")
	got := proxied.As("app", "pw")
	want := &database.Handle{
		DSN: "app:pw@proxy:9/db", URL: "x://app:pw@proxy:9/db",
		Host: "proxy", Port: 9, Ports: map[string]int{"native": 9}, User: "app", Password: "pw", Name: "db",
		Inside: database.Address{Network: "net", Host: "alias", Port: 3, DSN: "app:pw@alias:3/db", URL: "x://app:pw@alias:3/db"},
	}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(database.Handle{}), cmpopts.IgnoreFields(database.Handle{}, "DB")); diff != "" {
		t.Error(diff)
	}
	if h.DSN != "owner:secret@host:1/db" || h.Inside.DSN != "owner:secret@alias:3/db" || h.Ports["native"] != 1 {
		t.Errorf("the original changed: %+v", h)
	}
}

func TestAddrIsWhatViaTakes(t *testing.T) {
	t.Parallel()
	if got := newHandle(t, server, nil).Via("[::1]:9").Addr(); got != "[::1]:9" {
		t.Errorf("got %q", got)
	}
	if got := (&database.Handle{Path: "test.db"}).Addr(); got != "" {
		t.Errorf("an embedded database is at %q", got)
	}
}

func TestCleanupClosesEveryDerivedPoolBeforeItReleases(t *testing.T) {
	t.Parallel()
	var family []*database.Handle
	releases := 0
	h := newHandle(t, server, func(ctx context.Context) error {
		for _, member := range family {
			expect.ErrorContains(t, member.DB.PingContext(ctx), "closed")
		}
		if releases++; releases == 1 {
			return errors.New("the server is away")
		}
		return nil
	})
	family = append(family, h, h.As("a", ""), h.As("b", "").Via("proxy:9"))
	expect.ErrorContains(t, h.Cleanup(t.Context()), "the server is away")
	if err := errors.Join(h.Cleanup(t.Context()), h.Cleanup(t.Context())); err != nil || releases != 2 {
		t.Errorf("got %v after %d releases, want a failure and one success", err, releases)
	}
}

func TestADerivedHandlesCleanupLeavesTheDatabase(t *testing.T) {
	t.Parallel()
	released := false
	h := newHandle(t, server, func(context.Context) error { released = true; return nil })
	app := h.As("app", "")
	if err := errors.Join(app.Cleanup(t.Context()), h.DB.PingContext(t.Context())); err != nil || released {
		t.Errorf("error %v, released %v", err, released)
	}
	expect.ErrorContains(t, app.DB.PingContext(t.Context()), "closed")
}

func TestAHandleDerivedDuringCleanupIsClosedToo(t *testing.T) {
	t.Parallel()
	h := newHandle(t, server, nil)
	derived := make([]*database.Handle, 16)
	var wg sync.WaitGroup
	for i := range derived {
		wg.Go(func() { derived[i] = h.As("app", "") })
	}
	if err := h.Cleanup(t.Context()); err != nil {
		t.Fatal(err)
	}
	wg.Wait()
	for _, d := range append(derived, h.Via("proxy:9")) {
		expect.ErrorContains(t, d.DB.PingContext(t.Context()), "closed")
	}
}

func TestAnImpossibleDerivationFailsItsFirstQuery(t *testing.T) {
	t.Parallel()
	h, embedded := newHandle(t, server, nil), newHandle(t, database.Driver{Open: openMemory}, nil)
	for want, derived := range map[string]*database.Handle{
		"missing port":             h.Via("proxy"),
		"from 1 to 65535":          h.Via("proxy:70000"),
		"Via: address proxy:0":     h.Via("proxy:0").As("app", ""),
		"As: an embedded database": embedded.As("app", ""),
	} {
		_, err := derived.Query(t.Context(), "SELECT 1")
		expect.ErrorContains(t, err, want)
	}
}

func TestQueryGivesTextAsStringsAndNullAsNil(t *testing.T) {
	t.Parallel()
	h := newHandle(t, server, nil)
	got, err := h.Query(t.Context(), "SELECT ? AS text, NULL AS missing, x'00ff' AS data, 1 AS n UNION ALL SELECT '', 1.5, x'01', 2", "it's")
	want := []map[string]any{
		{"text": "it's", "missing": nil, "data": []byte{0, 255}, "n": int64(1)},
		{"text": "", "missing": 1.5, "data": []byte{1}, "n": int64(2)},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	_, err = h.Query(t.Context(), "SELECT 1 AS id, 2 AS id")
	expect.ErrorContains(t, err, `two columns named "id"`)
}

func TestAForkHasAPoolOfItsOwn(t *testing.T) {
	t.Parallel()
	h := newHandle(t, database.Driver{Open: openMemory}, nil)
	early, late := h.Fork(), h.Fork()
	if err := errors.Join(early.Cleanup(t.Context()), h.DB.Ping(), late.DB.Ping(), h.Cleanup(t.Context())); err != nil {
		t.Fatal(err)
	}
	expect.ErrorContains(t, late.DB.Ping(), "closed")
}

func TestNewNeedsAWayToOpenPools(t *testing.T) {
	t.Parallel()
	_, err := database.New(database.Driver{}, database.Handle{}, nil)
	expect.ErrorContains(t, err, "Driver.Open is required")
}
