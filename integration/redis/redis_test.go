//go:build engine

package redis_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/localtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/redis"
)

func connect(t testing.TB, h *redis.Handle) *goredis.Client {
	t.Helper()
	c, err := open(h.URL)
	expect.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// do runs a command whose words are separated by spaces, and returns its reply as text.
func do(t testing.TB, c *goredis.Client, command string) string {
	t.Helper()
	var words []any
	for word := range strings.FieldsSeq(command) {
		words = append(words, word)
	}
	reply, err := c.Do(t.Context(), words...).Result()
	if err != nil {
		t.Fatalf("%s: %v", command, err)
	}
	return fmt.Sprint(reply)
}

func wantReply(t testing.TB, c *goredis.Client, command, want string) {
	t.Helper()
	if got := do(t, c, command); got != want {
		t.Errorf("%s gives %s, want %s", command, got, want)
	}
}

// removeServerAfter removes a shared container that no other test can use.
func removeServerAfter(t *testing.T, id *string) {
	e := engine.Of(docker.Default(t))
	t.Cleanup(func() {
		if *id != "" {
			expect.NoError(t, e.RemoveContainer(context.Background(), *id))
		}
	})
}

func TestWhatATestDoesToTheWholeServerReachesNobodyElse(t *testing.T) {
	for name, image := range map[string]string{"redis": "", "valkey": "valkey/valkey:8-alpine"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := redis.Options{Image: image}
			neighbour := connect(t, redis.New(t, o))
			if info := do(t, neighbour, "INFO server"); !strings.Contains(info, name+"-server") {
				t.Errorf("the server is not %s:\n%s", name, info)
			}
			do(t, neighbour, "SET mine 1")
			subscription := neighbour.Subscribe(t.Context(), "news")
			defer subscription.Close()
			_, err := subscription.Receive(t.Context())
			expect.NoError(t, err)
			script := goredis.NewScript("return 1")
			wantUntouched := func(t *testing.T, c *goredis.Client) {
				wantReply(t, c, "EXISTS theirs", "0")
				wantReply(t, c, "CONFIG GET maxmemory-policy", "map[maxmemory-policy:noeviction]")
				wantReply(t, c, "SCRIPT EXISTS "+script.Hash(), "[0]")
				wantReply(t, c, "ACL USERS", "[default]")
			}

			// There are more tests than slots, so later ones follow earlier ones on a port.
			for i := range 20 {
				t.Run("vandal", func(t *testing.T) {
					c := connect(t, redis.New(t, o))
					wantUntouched(t, c)
					wantReply(t, c, "PUBLISH news theirs", "0")
					expect.NoError(t, script.Load(t.Context(), c).Err())
					for _, command := range []string{
						"FLUSHALL", "SET theirs 1", "CONFIG SET maxmemory-policy allkeys-lru", "ACL SETUSER app on", "CONFIG REWRITE", "SAVE",
					} {
						do(t, c, command)
					}
					switch i % 4 {
					case 0:
						_ = c.Shutdown(t.Context()).Err() // the server closes the connection
					case 1:
						do(t, c, "CONFIG SET requirepass changed")
					case 2:
						do(t, c, "CONFIG SET rdb-key-save-delay 60000000")
						do(t, c, "BGSAVE") // its child process is still there at the cleanup
					}
				})
			}

			wantUntouched(t, neighbour)
			wantReply(t, neighbour, "GET mine", "1")
			do(t, neighbour, "PUBLISH news mine")
			if message, err := subscription.ReceiveMessage(t.Context()); err != nil || message.Payload != "mine" {
				t.Errorf("the first message is %v (%v), want the neighbour's own", message, err)
			}
		})
	}
}

func TestALeakedClientReachesNoLaterTestWhateverThePasswordsAre(t *testing.T) {
	// The container is this test's alone, because the conformance suite of another run tries to
	// write to each port of the usual one, and a server with no password would let it.
	o := redis.Options{Settings: map[string]string{"syslog-ident": rand.Text()}}
	var id string
	removeServerAfter(t, &id)
	// Each test gives its server the same login, as an application's setup code would.
	acquire := func(t *testing.T) (*redis.Handle, *goredis.Client) {
		h := redis.New(t, o)
		id = h.ContainerID
		c := connect(t, h)
		do(t, c, "ACL SETUSER app on >secret ~* +@all")
		do(t, c, "ACL SETUSER default nopass")
		return h, c
	}
	var leaked []*goredis.Client
	parent := t
	for range 40 { // twice round the slots
		t.Run("test", func(t *testing.T) {
			h, c := acquire(t)
			for _, old := range leaked {
				if old.Set(t.Context(), "leaked", 1, 0).Err() == nil {
					t.Errorf("an earlier test's client of %s, as the user %q, can still write", old.Options().Addr, old.Options().Username)
				}
			}
			wantReply(t, c, "DBSIZE", "0")
			if len(leaked) == 0 {
				for _, login := range []string{":" + h.Password + "@", "", "app:secret@"} {
					old, err := open("redis://" + login + h.Addr())
					expect.NoError(t, err)
					parent.Cleanup(func() { _ = old.Close() })
					expect.NoError(t, old.Ping(t.Context()).Err())
					leaked = append(leaked, old)
				}
			}
		})
	}
}

func TestSettingsStayText(t *testing.T) {
	const text = `it's $HOME "100%s" ` + "`id`"
	o := redis.Options{Settings: map[string]string{
		"masteruser": `"it's $HOME \"100%s\" ` + "`id`" + `"`, "save": "", "syslog-ident": rand.Text(), // so that the server is this test's
	}}
	wantSettings := func(t *testing.T, h *redis.Handle) {
		c := connect(t, h)
		wantReply(t, c, "CONFIG GET masteruser", "map[masteruser:"+text+"]")
		wantReply(t, c, "CONFIG GET save", "map[save:]")
	}
	t.Run("New", func(t *testing.T) {
		var id string
		removeServerAfter(t, &id)
		h := redis.New(t, o)
		id = h.ContainerID
		wantSettings(t, h)
	})
	t.Run("Start", func(t *testing.T) { wantSettings(t, redis.Start(t, o)) })
	t.Run("locally", func(t *testing.T) {
		localtest.UseEngine(t)
		h := redis.Start(t, o)
		wantSettings(t, h)
		wantReply(t, connect(t, h), "CONFIG GET bind", "map[bind:127.0.0.1]")
	})
}

func TestBadOptionsAreNamed(t *testing.T) {
	localtest.UseEngine(t) // whose servers end with this test
	for want, o := range map[string]redis.Options{
		"cannot set Port":       {Settings: map[string]string{"Port": "1"}},
		"one line of arguments": {Settings: map[string]string{"save": "1 1\nport 1"}},
		"no-such-directive 1":   {Settings: map[string]string{"no-such-directive": "1"}},
		"asks for version 2":    {Image: "redis:2"},
	} {
		spytest.Fails(t, func(t testing.TB) { redis.New(t, o) }, want)
	}
}

func TestALocalPortThatAnotherProgramHasTakenFailsNoTest(t *testing.T) {
	localtest.UseEngine(t)
	var h *redis.Handle
	for range 16 { // every process of the first server
		h = redis.New(t, redis.Options{})
	}
	c := connect(t, h)
	port := expect.Value(c.ConfigGet(t.Context(), "port").Result())(t)["port"]
	_ = c.Shutdown(t.Context()).Err() // the server closes the connection
	expect.Eventually(t, func() error {
		listener, err := net.Listen("tcp", "127.0.0.1:"+port)
		if err == nil {
			other := &httptest.Server{Listener: listener, Config: &http.Server{}}
			other.Start()
			t.Cleanup(other.Close)
		}
		return err
	})
	expect.NoError(t, h.Cleanup(t.Context())) // the only free process now fails to listen

	wantReply(t, connect(t, redis.New(t, redis.Options{})), "PING", "PONG")
}

func TestValkeyDoesNotStandInForARedisImage(t *testing.T) {
	localtest.UseEngine(t)
	dir := localtest.OpenFolder(t, "")
	expect.NoError(t, os.WriteFile(filepath.Join(dir, "redis-server"), []byte("#!/bin/sh\necho 'Valkey server v=99.1.0 sha=00000000:0'\n"), 0o755))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	spytest.Fails(t, func(t testing.TB) { redis.New(t, redis.Options{Image: "redis:99"}) }, "it is another product: Valkey server")
}

func TestAFailedTestsLogHasItsOwnServersOutput(t *testing.T) {
	t.Setenv("ZUKHRUF_TESTING_KEEP", "")
	say := func(t testing.TB, words string) {
		expect.NoError(t, connect(t, redis.New(t, redis.Options{})).Eval(t.Context(), "redis.log(redis.LOG_WARNING, ARGV[1]) return 1", nil, words).Err())
	}
	say(t, "the neighbour's words")
	log := spytest.Fails(t, func(t testing.TB) {
		say(t, "my own words")
		t.Fail()
	}, "my own words")
	if strings.Contains(log, "neighbour") {
		t.Errorf("the log has another test's lines:\n%s", log)
	}
}

func TestADedicatedServerKeepsItsDataAcrossARestart(t *testing.T) {
	t.Parallel()
	h := redis.Start(t, redis.Options{})
	do(t, connect(t, h), "SET key value")
	expect.NoError(t, h.Server.Restart(t.Context(), time.Minute))
	wantReply(t, connect(t, h.Via(h.Server.Addr())), "GET key", "value")
}
