//go:build engine

package rabbitmq_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/rabbitmq"
)

func TestABroadcastReachesOnlyItsOwnTestOnEveryQueueType(t *testing.T) {
	t.Parallel()
	for _, queueType := range []string{"classic", "quorum", "stream"} {
		t.Run(queueType, func(t *testing.T) {
			tests := map[string]*amqp.Channel{}
			for _, name := range []string{"first", "second"} {
				channel := connect(t, rabbitmq.New(t, rabbitmq.Options{}).URL).channel
				_, err := channel.QueueDeclare("orders", true, false, false, false, amqp.Table{"x-queue-type": queueType})
				expect.NoError(t, err)
				expect.NoError(t, channel.QueueBind("orders", "", "amq.fanout", false, nil))
				tests[name] = channel
			}
			for name, channel := range tests {
				confirmation, err := channel.PublishWithDeferredConfirm("amq.fanout", "", false, false, amqp.Publishing{Body: []byte(name)})
				expect.NoError(t, err)
				confirmation.Wait()
			}
			for name, channel := range tests {
				var fromTheStart amqp.Table
				if queueType == "stream" {
					fromTheStart = amqp.Table{"x-stream-offset": "first"}
				}
				expect.NoError(t, channel.Qos(10, 0, false))
				messages, err := channel.Consume("orders", "", false, false, false, false, fromTheStart)
				expect.NoError(t, err)
				if got := string((<-messages).Body); got != name {
					t.Errorf("the %s test received %q", name, got)
				}
			}
		})
	}
}

func TestCleanupClosesALeakedConnection(t *testing.T) {
	t.Parallel()
	h := rabbitmq.New(t, rabbitmq.Options{})
	closed := connect(t, h.URL).NotifyClose(make(chan *amqp.Error, 1))
	expect.NoError(t, h.Cleanup(t.Context()))
	if reason := <-closed; reason.Code != amqp.ConnectionForced {
		t.Errorf("the connection was closed with %v", reason)
	}
}

func TestConfigReachesTheServerAndOutlivesARestart(t *testing.T) {
	t.Parallel()
	h := rabbitmq.Start(t, rabbitmq.Options{Config: "channel_max = 77"})
	before := connect(t, h.URL)
	expect.NoError(t, before.declare("orders"))
	expect.NoError(t, h.Server.Restart(t.Context(), 0))
	after := connect(t, h.Via(h.Server.Addr()).URL)
	if got := after.Config.ChannelMax; got != 77 {
		t.Errorf("the server allows %d channels", got)
	}
	_, err := after.channel.QueueDeclarePassive("orders", true, false, false, false, nil)
	expect.NoError(t, err)
}

func TestABadURLIsExplained(t *testing.T) {
	t.Parallel()
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "Not administrator user", http.StatusUnauthorized)
	}))
	defer refusing.Close()
	host := strings.TrimPrefix(refusing.URL, "http://")
	for adminURL, want := range map[string]string{
		"http://admin:hunter2@" + host:                                                  "must be amqp or amqps",
		"amqp://admin:hunter2@" + host + "?management=15672":                            "must have the form http://host:port",
		"amqp://admin:hunter2@" + host + "?management=" + url.QueryEscape(refusing.URL): "401 Unauthorized: Not administrator user",
	} {
		got := spytest.Run(t, func(t testing.TB) { rabbitmq.New(t, rabbitmq.Options{URL: adminURL}) })
		if !got.Failed || !strings.Contains(got.Log, want) || strings.Contains(got.Log, "hunter2") {
			t.Errorf("%s gave %+v, want %q and no password", adminURL, got, want)
		}
	}
}

func TestConfigIsRefusedForAnExistingServer(t *testing.T) {
	t.Parallel()
	got := spytest.Run(t, func(t testing.TB) { rabbitmq.New(t, rabbitmq.Options{URL: "not a URL", Config: "channel_max = 77"}) })
	if !got.Failed || !strings.Contains(got.Log, "Options.Config cannot apply") {
		t.Errorf("got %+v", got)
	}
}

func connect(t *testing.T, url string) store {
	t.Helper()
	client, err := dial(t.Context(), url)
	expect.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() }) // the server may have closed it first
	return client.(store)
}
