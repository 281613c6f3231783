package emulator_test

import (
	"context"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

const (
	shellScripts = "testdata/shell.txt"
	shellOutput  = "testdata/shell-busybox.txt" // recorded by TestBusyBoxGivesTheRecordedOutput
)

// sections splits a file at its lines "=== name".
func sections(t *testing.T, file string) (all []string) {
	data, err := os.ReadFile(file)
	expect.NoError(t, err)
	return strings.Split("\n"+string(data), "\n=== ")[1:]
}

// runScripts runs each script in an empty directory, and returns the sections of the output.
func runScripts(t *testing.T, c *docker.Container) (output []string) {
	for i, section := range sections(t, shellScripts) {
		name, script, _ := strings.Cut(section, "\n")
		result, _ := c.Exec(t.Context(), "sh", "-c", fmt.Sprintf("mkdir /tmp/%d; cd /tmp/%[1]d\n%s", i, script)) // a failure shows in the exit code
		output = append(output, fmt.Sprintf("%s\n%s\nexit %d, stderr %q\n", name, result.Stdout, result.ExitCode, result.Stderr))
	}
	return output
}

func TestTheShellGivesBusyBoxsOutput(t *testing.T) {
	t.Parallel()
	c := docker.At(t, emulator.Start(t, emulator.Options{}).Host).Start(t, docker.Options{Image: "busybox", Command: []string{"sleep", "infinity"}})
	want := sections(t, shellOutput)
	for i, got := range runScripts(t, c) {
		equal(t, got, want[i])
	}
}

func (d *daemon) runScript(name, script string) {
	d.t.Helper()
	d.run(name, fmt.Sprintf(`"Cmd":["sh","-c",%q]`, script))
}

func (d *daemon) awaitLog(name, text string) {
	d.t.Helper()
	expect.EventuallyTrue(d.t, text+" in the log", func() bool {
		return strings.Contains(d.must("GET /containers/"+name+"/logs?stdout=1&stderr=1", "").body, text)
	})
}

func TestAMainScriptEndsItsContainer(t *testing.T) {
	t.Parallel()
	d := startWith(t, emulator.Stock)
	for i, c := range [][2]string{
		{"echo out; exit 3", "3 out\n"},
		{"((2 > 1)) && ! ((0))", "0 "},
		{"nginx && echo next", "127 nginx: not found: Mockingbird's stock program has only a shell and everyday commands\n"},
		{"ls -R", "2 ls: the option -R is not supported by Mockingbird's stock program\n"},
		{"cat <(echo)", "2 sh: line 1, column 5: this extension of POSIX is not supported by Mockingbird's stock program\n"},
		{"bash -c 'echo {1..3}'", "2 bash: line 1, column 6: this extension of POSIX is not supported by Mockingbird's stock program\n"},
		{"f() { f; }; f", "2 sh: commands and functions are nested too deeply\n"},
		{"echo 'sh /s' > /s; sh /s", "2 sh: commands and functions are nested too deeply\n"},
		{"while :; do sleep infinity & done", "2 sh: can't fork: A container can have at most 1024 background jobs and pipes\n"},
		{`set -- a; while :; do set -- "$@" "$@"; done`, "2 sh: Argument list too long\n"},
		{"head -c 20000000 /dev/zero | wc -c", "0 20000000\n"},
		{"echo x > /etc/hosts/y", "1 sh: can't create /etc/hosts/y: Not a directory\n"},
	} {
		d.runScript(fmt.Sprint("box", i), c[0])
		equal(t, d.outcome(fmt.Sprint("box", i)), c[1])
	}
}

func TestACommandThatAMainScriptExecsStandsForAServer(t *testing.T) {
	t.Parallel()
	d := startWith(t, emulator.Stock)
	for i, script := range []string{"nginx -g 'daemon off;'", "mkdir /run/nginx; exec nginx"} {
		name := fmt.Sprint("box", i)
		d.runScript(name, script)
		d.awaitLog(name, "idles")
		d.must("POST /containers/"+name+"/stop?t=-1", "")
		equal(t, d.outcome(name), "0 nginx: Mockingbird's stock program has no such command, and idles in its place until TERM\n")
	}
}

func TestAShellAtATerminalWaitsForInputThatCannotCome(t *testing.T) {
	t.Parallel()
	d := startWith(t, emulator.Stock)
	d.run("box", `"Tty":true,"Cmd":["timeout","0.05","/bin/sh"]`)
	equal(t, d.outcome("box"), "143 ")
	d.run("killed", `"Tty":true,"Cmd":["/bin/sh"]`)
	d.must("POST /containers/killed/kill", "")
	expect.NoError(t, d.Close())
}

func TestAFunctionThatPipesIntoItselfRunsOutOfPipes(t *testing.T) {
	t.Parallel()
	d := startWith(t, emulator.Stock)
	d.runScript("box", `f() { f | f; }; f 2>&1 | { grep -q "can't fork" && echo refused; }`)
	d.awaitLog("box", "refused")
	d.must("POST /containers/box/kill", "")
}

func TestAScriptTrapsSignalsAndAKillEndsABusyLoop(t *testing.T) {
	t.Parallel()
	d := startWith(t, emulator.Stock)
	d.runScript("polite", `trap 'echo bye; exit 5' TERM; touch /ready; sleep infinity & wait`)
	equal(t, d.exec("polite", "sh", "-c", "until [ -e /ready ]; do sleep 0.001; done"), "0 ")
	d.must("POST /containers/polite/stop?t=-1", "")
	equal(t, d.outcome("polite"), "5 bye\n")

	d.runScript("busy", `yes | cat > /dev/null & tail -f /dev/null & while :; do :; done`)
	d.must("POST /containers/busy/kill", "")
	expect.NoError(t, d.Close())
}

func TestABackgroundJobOutlivesItsExec(t *testing.T) {
	t.Parallel()
	d := startWith(t, emulator.Stock)
	d.run("box", "")
	equal(t, d.exec("box", "sh", "-c", "(until [ -e /go ]; do sleep 0.001; done; echo late) > /log &"), "0 ")
	equal(t, d.exec("box", "sh", "-c", "touch /go; until [ -s /log ]; do sleep 0.001; done; cat /log"), "0 late\n")
}

// site serves HTTP as the command "serve", and has a command "ready" of its own.
func site(ctx context.Context, p *emulator.Process) int {
	switch p.Args[0] {
	case "ready":
		fmt.Fprintln(p.Stdout, "ready in", p.Dir, p.Getenv("K"), p.Main)
		return 0
	case "serve":
		l, err := p.Listen(8080)
		if err != nil {
			return 1
		}
		go http.Serve(l, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { //nolint:errcheck // it ends with the program
			if r.URL.Path == "/missing" {
				w.WriteHeader(http.StatusNotFound)
			}
			body, _ := io.ReadAll(r.Body)
			fmt.Fprintf(w, "%s %s %s\n", r.Method, r.URL.Path, body)
		}))
		<-p.Signals
		return 9
	}
	return emulator.Stock(ctx, p)
}

func TestAScriptUsesAProgramsCommandsAndPorts(t *testing.T) {
	t.Parallel()
	d := startWith(t, site)
	d.must("POST /networks/create", `{"Name":"back"}`)
	d.run("web", `"Cmd":["sh","-c","echo starting; exec serve"],"HostConfig":{"NetworkMode":"back"},`+
		`"Healthcheck":{"Test":["CMD-SHELL","ready && curl -fs localhost:8080/ || exit 1"],"Interval":1000000,"Retries":1000}`)
	expect.EventuallyTrue(t, "a healthy container", func() bool { return d.inspect("web", "State.Health.Status") == "healthy" })
	d.run("client", `"NetworkingConfig":{"EndpointsConfig":{"back":{"Links":["web:www"]}}}`)
	for script, want := range map[string]string{
		"cd /tmp; K=v ready | cat":                                 "0 ready in /tmp v false\n",
		"wget -qO- http://www:8080/a":                              "0 GET /a \n",
		"wget -q --spider http://web:8080/missing":                 "1 wget: server returned error: HTTP/1.1 404 Not Found\n",
		"curl -d x=1 web:8080/form":                                "0 POST /form x=1\n",
		"curl -fsS web:8080/missing":                               "22 curl: (22) The requested URL returned error: 404\n",
		"curl -s web:1 || echo $?; curl -s nobody":                 "6 7\n",
		"nslookup www | tail -1; hostname -i":                      "0 Address: 172.18.0.2\n172.18.0.3\n",
		`printf 'GET /n HTTP/1.0\r\n\r\n' | nc web 8080 | tail -1`: "0 GET /n \n",
		"timeout 0.05 sh -c 'cat </dev/tcp/web/8080' 2>/dev/null":  "143 ",
		"</dev/tcp/web/8080 && ! nc -z web 1":                      "0 ",
	} {
		equal(t, d.exec("client", "sh", "-c", script), want)
	}
	equal(t, d.exec("web", "sh", "-c", "cat /proc/net/tcp* | awk '{print $2}' | grep -i :1f90"), "0 00000000:1F90\n")
	d.must("POST /containers/web/stop?t=-1", "")
	equal(t, d.outcome("web"), "9 starting\n")
}

func TestTheShellSeesNothingOfTheTestsOwnFilesOrVariables(t *testing.T) {
	dir := filepath.ToSlash(t.TempDir())
	expect.NoError(t, os.WriteFile(dir+"/tool", []byte("#!/bin/sh\necho host\n"), 0o755))
	t.Setenv("HOST_ONLY", "1")
	d := startWith(t, emulator.Stock)
	d.run("box", "")
	equal(t, d.exec("box", "sh", "-c", `exec 2>/dev/null; PATH=$0; echo $0/* $HOST_ONLY; test -x $0/tool || cd $0 || cat $0/tool || command -v tool || tool ||
		{ mkdir -p $0 && echo x > $0/new && rm -r $0; }`, dir), "0 "+dir+"/*\n")
	left, err := os.ReadDir(dir)
	expect.NoError(t, err)
	equal(t, fmt.Sprint(left), "[- tool]")
}

// The packages that can reach the host are allowed only for these types and pure functions.
func TestTheShellHasNoWayToReachTheHost(t *testing.T) {
	t.Parallel()
	harmless := strings.Fields(`bufio bytes cmp context crypto/md5 crypto/rand crypto/sha256 encoding/base64 errors fmt io io/fs maps math
		math/rand/v2 net/netip net/url path regexp slices strconv strings sync sync/atomic time unicode/utf8 mvdan.cc/sh/v3/syntax mvdan.cc/sh/v3/pattern`)
	restricted := map[string]string{
		"os": "Signal", "net": "Conn DNSError OpError JoinHostPort",
		"syscall":  "Signal EBADF EEXIST EFBIG EINVAL EISDIR ENOENT ENOMEM ENOTDIR ENOTEMPTY EPIPE",
		"net/http": "Client Transport Request Response NewRequestWithContext ErrUseLastResponse MethodHead MethodPost StatusBadRequest",
	}
	sources, err := filepath.Glob("../../emulator/internal/shell/*.go")
	expect.NoError(t, err)
	equal(t, len(sources) > 0, true)
	for _, source := range sources {
		file, err := parser.ParseFile(token.NewFileSet(), source, nil, 0)
		expect.NoError(t, err)
		allowed := map[string][]string{}
		for _, spec := range file.Imports {
			if path := strings.Trim(spec.Path.Value, `"`); restricted[path] != "" && spec.Name == nil {
				allowed[filepath.Base(path)] = strings.Fields(restricted[path])
			} else if !slices.Contains(harmless, path) && !strings.Contains(path, "/emulator/internal/") {
				t.Errorf("%s imports %s", source, path)
			}
		}
		for node := range ast.Preorder(file) {
			if use, ok := node.(*ast.SelectorExpr); ok {
				if names := allowed[fmt.Sprint(use.X)]; names != nil && !slices.Contains(names, use.Sel.Name) {
					t.Errorf("%s uses %s.%s", source, use.X, use.Sel)
				}
			}
		}
	}
}
