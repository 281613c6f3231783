package process_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leaktest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/process"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

// app returns the options that run testdata/app with the given steps.
func app(steps ...string) process.Options {
	return process.Options{Package: "./testdata/app", Command: steps}
}

// untilLine is app, ready when a line matches.
func untilLine(pattern string, steps ...string) process.Options {
	o := app(steps...)
	o.Ready = process.ReadyLog(pattern)
	return o
}

func get(t testing.TB, s *process.Service, path string) string {
	t.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	reply, err := client.Get("http://" + s.Addr() + path)
	expect.NoError(t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	expect.NoError(t, err)
	return string(body)
}

func logs(t testing.TB, p *process.Process) string {
	t.Helper()
	text, err := p.Logs(context.Background())
	expect.NoError(t, err)
	return text
}

// outputOf runs a program to its end.
func outputOf(t testing.TB, o process.Options) string {
	t.Helper()
	p := process.Start(t, o)
	if code, err := p.Wait(t.Context()); code != 0 || err != nil {
		t.Fatalf("Wait = %d, %v", code, err)
	}
	return strings.TrimSpace(logs(t, p))
}

// appPath returns the executable of testdata/app.
func appPath(t testing.TB) string { return outputOf(t, app("show", "program")) }

func TestServeFillsInThePortAndAddsToTheEnvironment(t *testing.T) {
	t.Parallel()
	o := app("sleep", "50ms", "serve", "{addr}")
	o.Env = map[string]string{"URL": "http://{addr}/{port} $HOME {other}"}
	s := process.Serve(t, o)
	if got, want := get(t, s, "/env/URL"), fmt.Sprintf("http://127.0.0.1:%d/%[1]d $HOME {other}", s.Port); got != want {
		t.Errorf("URL = %q, want %q", got, want)
	}
	if got := get(t, s, "/env/PATH"); got != os.Getenv("PATH") {
		t.Errorf("PATH = %q", got)
	}
	if got := get(t, s, "/env/ZUKHRUF_TESTING_ROLE"); got != "" {
		t.Errorf("the program has the monitor's variable: %q", got)
	}
	if o.Command[3] != "{addr}" || len(o.Env) != 1 {
		t.Errorf("the options were changed: %+v", o)
	}
}

func TestStartPassesArgumentsAsTheyAre(t *testing.T) {
	t.Parallel()
	const text = `{port} 'a b' "$HOME" *`
	if got := outputOf(t, process.Options{Command: []string{appPath(t), "print", text}}); got != text {
		t.Errorf("it printed %q", got)
	}
}

func TestAPackageIsBuiltOnceHoweverItIsFound(t *testing.T) {
	t.Parallel()
	want := appPath(t)
	before, err := os.Stat(want)
	expect.NoError(t, err)
	absolute, err := filepath.Abs("testdata/app")
	expect.NoError(t, err)
	for _, o := range []process.Options{{Package: absolute}, {Package: "./app", Dir: "testdata"}, {Package: "./testdata/app", Dir: t.TempDir()}} {
		o.Command = []string{"show", "program"}
		if got := outputOf(t, o); got != want {
			t.Errorf("%+v ran %s, want %s", o, got, want)
		}
	}
	if after, err := os.Stat(want); err != nil || !after.ModTime().Equal(before.ModTime()) {
		t.Errorf("it was built again (%v)", err)
	}
}

func TestAPackageCanBeAnImportPathAndRunInAnotherFolder(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	o := process.Options{Package: "github.com/zukhruf-testing/zukhruf/process/testdata/app", Command: []string{"show", "dir"}, Dir: dir}
	if got := outputOf(t, o); got != dir {
		t.Errorf("it ran in %s, want %s", got, dir)
	}
}

func TestBadOptionsAreNamed(t *testing.T) {
	t.Parallel()
	for want, o := range map[string]process.Options{
		"Options.Package or Options.Command is required": {},
		"put {port} or {addr}":                           app("serve", ":8080"),
		"must not be negative":                           {Command: []string{"x", "{port}"}, StopTimeout: -1},
		`Options.Env has "A=B"`:                          {Command: []string{"x", "{port}"}, Env: map[string]string{"A=B": ""}},
		"has a NUL byte":                                 app("{port}\x00"),
		"Options.Dir":                                    {Command: []string{"x", "{port}"}, Dir: "missing"},
		"is not a folder":                                {Command: []string{"x", "{port}"}, Dir: "doc.go"},
		`"no-such-program": executable file not found`:   {Command: []string{"no-such-program", "{port}"}},
		"missing: directory not found":                   {Package: "./missing", Command: []string{"{port}"}},
		"it is package async":                            {Package: "../async", Command: []string{"{port}"}},
		"packages, but must name one":                    {Package: "../internal/fixture/...", Command: []string{"{port}"}},
		"undefined: missing":                             {Package: "./testdata/broken", Command: []string{"{port}"}},
		"ReadyLog: error parsing regexp":                 untilLine("(", "serve", "{addr}"),
	} {
		spytest.Fails(t, func(t testing.TB) { process.Serve(t, o) }, want)
	}
	o := app("sleep", "1h")
	o.Ready = process.ReadyHTTP("/")
	spytest.Fails(t, func(t testing.TB) { process.Start(t, o) }, "use Serve instead of Start")
}

func TestAnExitBeforeReadinessFailsAtOnceWithTheOutput(t *testing.T) {
	t.Parallel()
	for name, ready := range map[string]process.Check{"port": nil, "HTTP": process.ReadyHTTP("/"), "log": process.ReadyLog("never")} {
		o := app("print", "bad config", "exit", "3", "serve", "{addr}")
		o.Ready, o.ReadyTimeout = ready, time.Hour
		log := spytest.Fails(t, func(t testing.TB) { process.Serve(t, o) }, "exited with code 3 before it was ready", "the last check")
		if strings.Count(log, "bad config") != 1 || strings.Contains(log, "cleaning up") {
			t.Errorf("%s: want the failure and the output once:\n%s", name, log)
		}
	}
	spytest.Fails(t, func(t testing.TB) { process.Serve(t, app("print", "{port}")) }, "stay in the foreground")
}

func TestAProgramThatIsNeverReadyFailsWithTheLastCheck(t *testing.T) {
	t.Parallel()
	o := app("print", "warming up", "serve", "{addr}")
	o.Ready = func(ctx context.Context, s *process.Service) error {
		if err := process.ReadyLog("warming up")(ctx, s); err != nil {
			return err
		}
		return async.Permanent(process.ReadyHTTP("/missing")(ctx, s))
	}
	spytest.Fails(t, func(t testing.TB) { process.Serve(t, o) }, "did not become ready", "404", "warming up")

	o = untilLine("never", "sleep", "1h")
	o.ReadyTimeout = 20 * time.Millisecond
	spytest.Fails(t, func(t testing.TB) { process.Start(t, o) }, "20ms", "no line of its output matches `never`")
}

func TestReadyLogSeesTheLastLineOfAProgramThatExits(t *testing.T) {
	t.Parallel()
	if got := outputOf(t, untilLine("^done$", "print", "done")); got != "done" {
		t.Errorf("it printed %q", got)
	}
}

func TestReadyLogAlsoWaitsForThePort(t *testing.T) {
	t.Parallel()
	s := process.Serve(t, untilLine("listening", "print", "listening", "sleep", "100ms", "serve", "{addr}"))
	if got := get(t, s, "/pid"); got != strconv.Itoa(s.PID()) {
		t.Errorf("process %s answered, want %d", got, s.PID())
	}
}

// stealPorts returns options for a server that finds its first n ports taken by the test.
func stealPorts(t *testing.T, n int, steps ...string) (o process.Options, stolen map[int]bool) {
	gate := filepath.Join(t.TempDir(), "gate")
	o = app(append([]string{"await", gate + "{port}"}, steps...)...)
	stolen = map[int]bool{}
	o.Ready = func(ctx context.Context, s *process.Service) error {
		if !stolen[s.Port] && len(stolen) < n {
			listener, err := net.Listen("tcp", s.Addr())
			if err != nil {
				return err
			}
			t.Cleanup(func() { listener.Close() })
			go http.Serve(listener, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})) //nolint:errcheck // it ends with the listener
			stolen[s.Port] = true
		}
		return errors.Join(os.WriteFile(gate+strconv.Itoa(s.Port), nil, 0o600), process.ReadyHTTP("/healthz")(ctx, s))
	}
	return o, stolen
}

func TestServeTriesAnotherPortIfTheProgramLosesOne(t *testing.T) {
	t.Parallel()
	for _, steals := range []int{2, 99} {
		o, stolen := stealPorts(t, steals, "print", "starting", "serve", "{addr}")
		steal := o.Ready
		o.Ready = func(ctx context.Context, s *process.Service) error {
			if err := steal(ctx, s); err != nil || !stolen[s.Port] {
				return err
			}
			return errors.New("not this one")
		}
		if steals == 99 {
			spytest.Fails(t, func(t testing.TB) { process.Serve(t, o) }, "tried 5 ports", "exited with code 1")
		} else if s := process.Serve(t, o); len(stolen) != 2 || get(t, s, "/pid") != strconv.Itoa(s.PID()) || logs(t, s.Process) != "starting\n" {
			t.Errorf("it has port %d after losing %v, and printed %q", s.Port, stolen, logs(t, s.Process))
		}
	}
}

func TestOutputIsShownOnlyWhenTheTestFails(t *testing.T) {
	t.Parallel()
	lines := strings.Repeat("early\n", 60) + "the last line"
	o := untilLine("last", "print", lines, "sleep", "1h")
	if got := spytest.Run(t, func(t testing.TB) { process.Start(t, o) }); got.Failed || strings.Contains(got.Log, "early") {
		t.Errorf("a test that passes gave %+v", got)
	}
	log := spytest.Fails(t, func(t testing.TB) {
		expect.NoError(t, process.Start(t, o).Cleanup(t.Context()))
		t.Error("wrong answer")
	}, "the last output of ./testdata/app", "the last line")
	if n := strings.Count(log, "early"); n != 49 {
		t.Errorf("the log has %d early lines, want 49", n)
	}
}

func TestAPassingTestPrintsNothing(t *testing.T) {
	t.Parallel()
	child := childtest.Command(t, func(t *testing.T) {
		process.Serve(t, process.Options{Command: []string{os.Getenv("APP"), "print", "noise", "serve", "{addr}"}})
	})
	child.Env = append(child.Env, "APP="+appPath(t))
	childtest.Silent(t, child)
}

func TestRestartKeepsThePortAndWaitsForTheNewRun(t *testing.T) {
	t.Parallel()
	s := process.Serve(t, app("serve", "{addr}"))
	addr, first := s.Addr(), s.PID()
	expect.NoError(t, s.Restart(t.Context(), time.Minute))
	if got := get(t, s, "/pid"); s.Addr() != addr || s.PID() == first || got != strconv.Itoa(s.PID()) {
		t.Errorf("process %s answers at %s; before, it was %d at %s", got, s.Addr(), first, addr)
	}

	worker := process.Start(t, untilLine("working", "sleep", "50ms", "print", "working", "sleep", "1h"))
	expect.NoError(t, worker.Restart(t.Context(), 0))
	if got := logs(t, worker); got != "working\nworking\n" {
		t.Errorf("after the restart it has printed %q", got)
	}
}

func TestWaitEndsWithItsContext(t *testing.T) {
	t.Parallel()
	p := process.Start(t, app("sleep", "1h"))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := p.Wait(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("Wait = %v", err)
	}
}

func TestCleanupIsFinalWhateverRunsBesideIt(t *testing.T) {
	t.Parallel()
	p := process.Start(t, app("sleep", "1h"))
	var others sync.WaitGroup
	restarted := make(chan struct{})
	once := sync.OnceFunc(func() { close(restarted) })
	for range 3 {
		others.Go(func() {
			defer once()
			for p.Restart(t.Context(), 0) == nil {
				once()
			}
		})
	}
	<-restarted
	expect.NoError(t, p.Cleanup(t.Context()))
	expect.NoError(t, p.Cleanup(t.Context()))
	others.Wait()
	if err := p.Signal(t.Context(), os.Kill); !errors.Is(err, os.ErrProcessDone) {
		t.Errorf("Signal = %v", err)
	}
	if err := p.Restart(t.Context(), 0); err == nil || !strings.Contains(err.Error(), "cleaned up") {
		t.Errorf("Restart = %v", err)
	}
}
