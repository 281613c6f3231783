//go:build engine

package nats_test

import (
	"testing"
	"testing/fstest"
	"time"

	gonats "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/localtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/nats"
)

func connect(t testing.TB, h *nats.Handle) *gonats.Conn {
	t.Helper()
	conn, err := gonats.Connect(h.URL, gonats.Timeout(time.Minute))
	expect.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func TestAWildcardHearsOnlyItsOwnTest(t *testing.T) {
	t.Parallel()
	mine, theirs := connect(t, nats.New(t, nats.Options{})), connect(t, nats.New(t, nats.Options{}))
	everything, err := mine.SubscribeSync(">")
	expect.NoError(t, err)
	expect.NoError(t, mine.Flush())
	expect.NoError(t, theirs.Publish("orders", []byte("theirs")))
	expect.NoError(t, theirs.Flush())
	expect.NoError(t, mine.Publish("orders", []byte("mine")))
	if message, err := everything.NextMsg(time.Minute); err != nil || string(message.Data) != "mine" {
		t.Errorf("the first message is %v (%v), want the test's own", message, err)
	}
}

func TestSettingsApplyButCannotShareAStore(t *testing.T) {
	localtest.UseEngine(t) // whose servers end with this test
	o := nats.Options{Settings: map[string]string{"max_payload": "2MB", "jetstream": `{domain: hub}`}}
	for range 20 { // more than there are slots, so some processes start after a stream was stored
		t.Run("test", func(t *testing.T) {
			conn := connect(t, nats.New(t, o))
			js, err := jetstream.New(conn)
			expect.NoError(t, err)
			account, err := js.AccountInfo(t.Context())
			expect.NoError(t, err)
			if conn.MaxPayload() != 2<<20 || account.Domain != "hub" || account.Streams != 0 {
				t.Errorf("the limit on a payload is %d, and the account is %+v", conn.MaxPayload(), account)
			}
			_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "orders"})
			expect.NoError(t, err)
		})
	}
	for want, settings := range map[string]map[string]string{
		"Duplicate 'store_dir'":         {"jetstream": `{store_dir: "../common"}`},
		"cannot set listen":             {"listen": "1"},
		`unknown field "no_such_entry"`: {"no_such_entry": "1"},
	} {
		spytest.Fails(t, func(t testing.TB) { nats.New(t, nats.Options{Settings: settings}) }, want)
	}
}

// The official tags that do not end in "alpine" hold only the server.
func TestAnImageWithNoShellServesStart(t *testing.T) {
	t.Parallel()
	image := docker.Default(t).Build(t, docker.BuildOptions{Context: fstest.MapFS{"Dockerfile": {Data: []byte(
		"FROM " + nats.DefaultImage + "\nRUN mv $(command -v nats-server) / && rm /bin/sh\nENTRYPOINT [\"/nats-server\"]\n",
	)}}})
	expect.NoError(t, connect(t, nats.Start(t, nats.Options{Image: image.Name})).Flush())
}
