package kubernetes

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/containerd/errdefs"

	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

// scripted returns a client of a server that gives these replies in turn, and then repeats the last.
func scripted(t *testing.T, replies ...http.HandlerFunc) (a *api, requests *atomic.Int32) {
	requests = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		replies[min(int(requests.Add(1)), len(replies))-1](w, r)
	}))
	t.Cleanup(server.Close)
	return &api{transport: &http.Transport{DisableKeepAlives: true}, server: server.URL, namespace: "ci"}, requests
}

func reply(code int, message string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(code)
		_, _ = io.WriteString(w, `{"message": "`+message+`"}`)
	}
}

// cutAfter sends the start of a response, and then closes the connection.
func cutAfter(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, text)
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
}

func TestARequestIsRepeatedOnlyIfThatIsSafeAndCanHelp(t *testing.T) {
	t.Parallel()
	hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	for name, c := range map[string]struct {
		method, upgrade string
		first           http.HandlerFunc
		repeated        bool
	}{
		"a busy server":            {http.MethodPost, "", reply(429, "too many requests"), true},
		"a race for a quota":       {http.MethodPost, "", reply(409, `Operation cannot be fulfilled on resourcequotas \"q\"`), true},
		"a name that is taken":     {http.MethodPost, "", reply(409, "already exists"), false},
		"a quota that is used up":  {http.MethodPost, "", reply(403, "exceeded quota"), false},
		"a create that is cut off": {http.MethodPost, "", hangUp, false},
		"an exec that fails":       {http.MethodGet, "websocket", reply(500, "error dialing backend"), false},
		"a read that is cut off":   {http.MethodGet, "", hangUp, true},
		"a delete during a change": {http.MethodDelete, "", reply(500, "etcdserver: leader changed"), true},
	} {
		a, _ := scripted(t, c.first, reply(200, ""))
		got, err := a.send(t.Context(), c.method, pods, nil, http.Header{"Upgrade": {c.upgrade}}, []byte("{}"))
		if err == nil {
			expect.NoError(t, got.Body.Close())
		}
		if (err == nil) != c.repeated {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestALastingOutageIsReportedSoon(t *testing.T) {
	t.Parallel()
	a, requests := scripted(t, reply(503, "the server is down"))
	expect.ErrorContains(t, a.get(t.Context(), pods, nil), "the server is down")
	same(t, requests.Load(), 1+maxOutageRetries)
}

func TestEachRequestHasTheServiceAccountsCurrentToken(t *testing.T) {
	t.Parallel()
	a, _ := scripted(t, func(w http.ResponseWriter, r *http.Request) { reply(401, r.Header.Get("Authorization"))(w, r) })
	a.tokenFile = filepath.Join(t.TempDir(), "token")
	for _, token := range []string{"first", "second"} {
		expect.NoError(t, os.WriteFile(a.tokenFile, []byte(token+"\n"), 0o600))
		err := a.get(t.Context(), pods, nil)
		same(t, errdefs.IsUnauthorized(err), true)
		expect.ErrorContains(t, err, "Bearer "+token)
	}
}

func TestALogThatIsCutOffGoesOnWhereItWas(t *testing.T) {
	t.Parallel()
	read := func(resumable bool, last string) (string, error) {
		a, _ := scripted(t, cutAfter("one "), cutAfter("one two "), func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, cmp.Or(last, "one two three"))
		})
		log := &podLog{resumable: resumable, open: func() (*http.Response, error) {
			return a.send(t.Context(), http.MethodGet, pods, nil, nil, nil)
		}}
		defer log.close()
		text, err := io.ReadAll(log)
		return string(text), err
	}
	same(t, expect.Value(read(true, ""))(t), "one two three")
	_, err := read(true, "new")
	expect.ErrorContains(t, err, "the log was cut off")
	_, err = read(false, "")
	expect.ErrorContains(t, err, "unexpected EOF")
}
