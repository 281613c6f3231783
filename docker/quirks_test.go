package docker_test

// What engines do only now and then, brought about by a relay in front of the emulator.

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/moby/moby/api/types/container"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/relaytest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
)

// quirky returns an engine on which tamper handles the calls with this method
// and end of path, and their count. Empty ones match all.
func quirky(t *testing.T, method, suffix string, tamper func(n int32, w http.ResponseWriter, r *http.Request, engine http.Handler)) (*docker.Engine, *atomic.Int32) {
	var calls atomic.Int32
	dial := engine.Of(docker.At(t, emulated(t).Host)).API().Dialer()
	return docker.At(t, relaytest.Start(t, dial, func(w http.ResponseWriter, r *http.Request, engine http.Handler) {
		if strings.HasPrefix(r.Method, method) && strings.HasSuffix(r.URL.Path, suffix) {
			tamper(calls.Add(1), w, r, engine)
		} else {
			engine.ServeHTTP(w, r)
		}
	})), &calls
}

var web = docker.Options{Image: emulatedProbe, Command: strings.Fields("http 80 hello + idle"), Port: 80}

func TestAPortThatIsTakenIsChosenAgain(t *testing.T) {
	t.Parallel()
	e, starts := quirky(t, "POST", "/start", func(n int32, w http.ResponseWriter, r *http.Request, engine http.Handler) {
		if n <= 2 {
			http.Error(w, "listen tcp4 127.0.0.1:32768: bind: address already in use", http.StatusInternalServerError)
		} else {
			engine.ServeHTTP(w, r)
		}
	})
	expect.Equal(t, "the answer", get(t, e.Serve(t, web).Addr()), "hello")
	expect.Equal(t, "the starts", starts.Load(), 3)
}

func TestABindingMayComeLateAndAfterOneForIPv6(t *testing.T) {
	t.Parallel()
	e, _ := quirky(t, "GET", "/json", func(n int32, w http.ResponseWriter, r *http.Request, engine http.Handler) {
		reply := httptest.NewRecorder()
		engine.ServeHTTP(reply, r)
		body := bytes.Replace(reply.Body.Bytes(), []byte(`"Ports":{"80/tcp":[`), []byte(`"Ports":{"80/tcp":[{"HostIp":"::1","HostPort":"1"},`), 1)
		var found container.InspectResponse
		if err := json.Unmarshal(body, &found); err != nil || len(body) == reply.Body.Len() {
			t.Errorf("the reply was not as expected: %v: %s", err, body)
		}
		if n <= 2 {
			found.NetworkSettings.Ports = nil
		}
		_ = json.NewEncoder(w).Encode(found)
	})
	s := e.Serve(t, web)
	expect.Equal(t, "the host", s.Host, "127.0.0.1")
	expect.Equal(t, "the answer", get(t, s.Addr()), "hello")
}

func TestTheLoserOfANameRaceLooksAgain(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusConflict, http.StatusInternalServerError} {
		// The name is held twice by a container that cannot be found, and whose create then fails.
		e, creates := quirky(t, "POST", "/containers/create", func(n int32, w http.ResponseWriter, r *http.Request, engine http.Handler) {
			if n <= 2 {
				http.Error(w, `the container name "x" is already in use by 123`, status)
			} else {
				engine.ServeHTTP(w, r)
			}
		})
		expect.Equal(t, "the answer", get(t, e.Reuse(t, web).Addr()), "hello")
		expect.Equal(t, "the creates", creates.Load(), 3)
	}
}

func TestReuseDoesNotRepeatALookupThatFailed(t *testing.T) {
	t.Parallel()
	e, lookups := quirky(t, "GET", "/json", func(_ int32, w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		http.Error(w, "the disk is broken", http.StatusInternalServerError)
	})
	spytest.Fails(t, func(t testing.TB) { e.Reuse(t, web) }, "the disk is broken")
	expect.Equal(t, "the lookups", lookups.Load(), 1)
}

func TestARemovalThatIsInProgressIsASuccessAndOneThatFailsIsReported(t *testing.T) {
	t.Parallel()
	e, _ := quirky(t, "DELETE", "", func(n int32, w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		if n == 1 {
			http.Error(w, "removal of container x is already in progress", http.StatusConflict)
		} else {
			http.Error(w, "device or resource busy", http.StatusInternalServerError)
		}
	})
	expect.NoError(t, e.Serve(t, web).Cleanup(t.Context()))
	spytest.Fails(t, func(t testing.TB) { e.Serve(t, web) }, "cleaning up container of", "device or resource busy")
}

func TestRacingAcquisitionsPullOnce(t *testing.T) {
	t.Parallel()
	e, pulls := quirky(t, "POST", "/images/create", func(_ int32, w http.ResponseWriter, r *http.Request, engine http.Handler) {
		engine.ServeHTTP(w, r)
	})
	t.Run("racers", func(t *testing.T) {
		for range 8 {
			t.Run("", func(t *testing.T) {
				t.Parallel()
				e.Run(t, docker.Options{Image: "not-yet-here", Command: []string{"true"}})
			})
		}
	})
	expect.Equal(t, "the pulls", pulls.Load(), 1)
}

// The containerd image store holds several platforms under one name, and
// describes the engine's own unless it is asked for another.
func TestABaseThatIsThereBesideTheEnginesOwnPlatformIsNotPulled(t *testing.T) {
	t.Parallel()
	e, _ := quirky(t, "", "", func(_ int32, w http.ResponseWriter, r *http.Request, engine http.Handler) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/images/create"):
			http.Error(w, "it was pulled", http.StatusForbidden)
		case strings.HasSuffix(r.URL.Path, "/build"):
			http.Error(w, "it was built", http.StatusForbidden)
		case strings.Contains(r.URL.Query().Get("platform"), "s390x"):
			_, _ = io.WriteString(w, `{"Os":"linux","Architecture":"s390x"}`)
		default:
			engine.ServeHTTP(w, r)
		}
	})
	for _, c := range []struct{ from, platform, want string }{
		{emulatedProbe, "linux/s390x", "it was built"},
		{emulatedProbe, "linux/riscv64", "it was pulled"},
		{"--platform=linux/s390x " + emulatedProbe, "linux/riscv64", "it was built"},
	} {
		o := docker.BuildOptions{Context: fstest.MapFS{"Dockerfile": {Data: []byte("FROM " + c.from)}}, Platform: c.platform}
		spytest.Fails(t, func(t testing.TB) { e.Build(t, o) }, c.want)
	}
}

func TestABaseThatIsThereIsNotPulledForAnotherSpellingOfItsPlatform(t *testing.T) {
	t.Parallel()
	for spelling, architecture := range map[string]string{"linux/x86_64": "amd64", "linux/aarch64": "arm64", "Linux/AMD64": "amd64"} {
		e, _ := quirky(t, "", "", func(_ int32, w http.ResponseWriter, r *http.Request, engine http.Handler) {
			switch {
			case strings.HasSuffix(r.URL.Path, "/images/create"):
				http.Error(w, "it was pulled", http.StatusForbidden)
			case strings.HasSuffix(r.URL.Path, "/build"):
				http.Error(w, "it was built", http.StatusForbidden)
			case strings.HasSuffix(r.URL.Path, "/images/base/json"):
				_, _ = io.WriteString(w, `{"Os":"linux","Architecture":"`+architecture+`"}`)
			default:
				engine.ServeHTTP(w, r)
			}
		})
		o := docker.BuildOptions{Context: fstest.MapFS{"Dockerfile": {Data: []byte("FROM --platform=" + spelling + " base")}}}
		spytest.Fails(t, func(t testing.TB) { e.Build(t, o) }, "it was built")
	}
}
