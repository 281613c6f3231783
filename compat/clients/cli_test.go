//go:build engine

package clients_test

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

// cli is the Docker CLI, pointed at an emulator of the test's own.
type cli struct {
	t      *testing.T
	engine *emulator.Server
	config string // a folder with nothing but the way to the CLI's plugins
}

// pluginDir is read before TestMain hides the machine's settings.
var pluginDir = filepath.Join(cmp.Or(os.Getenv("DOCKER_CONFIG"), filepath.Join(os.Getenv("HOME"), ".docker")), "cli-plugins")

func newCLI(t *testing.T) cli {
	config := t.TempDir()
	expect.NoError(t, os.Symlink(pluginDir, filepath.Join(config, "cli-plugins")))
	return cli{t, emulator.Start(t, options), config}
}

func (c cli) command(line string) *exec.Cmd {
	return exec.CommandContext(c.t.Context(), "docker", append([]string{"--host", c.engine.Host, "--config", c.config}, strings.Fields(line)...)...)
}

// feed returns the standard output, and after it the exit code and errors of a failure.
func (c cli) feed(input, line string) string {
	c.t.Helper()
	cmd := c.command(line)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return fmt.Sprintf("%sexit %d: %s", output, exit.ExitCode(), exit.Stderr)
	}
	expect.NoError(c.t, err)
	return string(output)
}

func (c cli) run(line string) string { return c.feed("", line) }

func (c cli) must(line string) {
	c.t.Helper()
	if output, err := c.command(line).CombinedOutput(); err != nil {
		c.t.Fatalf("docker %s: %v\n%s", line, err, output)
	}
}

// stream starts a command that keeps running.
func (c cli) stream(line string) *bufio.Reader {
	cmd := c.command(line)
	output := must(cmd.StdoutPipe())
	expect.NoError(c.t, cmd.Start())
	c.t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it
	return bufio.NewReader(output)
}

func TestCLIRunsContainersToTheirEnd(t *testing.T) {
	t.Parallel()
	docker := newCLI(t)
	equal(t, docker.run("run --rm busybox echo hello"), "hello\n")
	equal(t, docker.run("run --rm busybox false"), "exit 1: ")
	equal(t, docker.run("run --rm -t busybox echo hello"), "hello\r\n")
	equal(t, docker.feed("echo out; exit 3\n", "run --rm -i busybox sh"), "out\nexit 3: ")
	input := strings.Repeat("a line of input\n", 100_000)
	equal(t, docker.feed(input, "run --rm -i busybox cat") == input, true)
	equal(t, docker.run("ps -aq"), "")
	equal(t, strings.Contains(docker.run("run mockingbird/unpullable"), "pull access denied"), true)
	equal(t, strings.Contains(docker.run("version"), "Mockingbird"), true)
	equal(t, strings.Contains(strings.ToLower(docker.run("inspect missing")), "no such object: missing"), true)
	equal(t, strings.Contains(docker.run("run --rm --network missing busybox true"), "Error waiting"), false)
	docker.must("info")
	docker.must("tag busybox copy:1")
	equal(t, docker.run("images --format {{.Repository}}:{{.Tag}} copy"), "copy:1\n")
	equal(t, docker.run("rmi copy:1"), "Untagged: copy:1\n")
}

func TestCLIBuildIsRefusedAndLeavesNothing(t *testing.T) {
	t.Parallel()
	docker := newCLI(t)
	if output := docker.feed("FROM busybox", "build -"); !strings.Contains(output, "Mockingbird: ") || !strings.Contains(output, "is not implemented") {
		t.Errorf("docker build gave %s", output)
	}
	equal(t, docker.run("ps -aq")+docker.run("volume ls -q"), "")
}

func TestCLIManagesAServer(t *testing.T) {
	t.Parallel()
	docker, dir := newCLI(t), t.TempDir()
	events := docker.stream("events --since 1 --filter type=container --filter event=start --filter event=die --format {{.Action}}")
	docker.must("volume create site")
	docker.must("network create back")
	docker.must("run -d --name web --network back --network-alias www -v site:/srv -p 127.0.0.1::80 web:1")
	equal(t, docker.run("ps --format {{.Names}},{{.State}},{{.Networks}},{{.Mounts}}"), "web,running,back,site\n")
	logs := docker.stream("logs -f web")
	equal(t, must(logs.ReadString('\n')), "listening\n")

	expect.NoError(t, os.WriteFile(filepath.Join(dir, "page"), []byte("hello"), 0o644))
	docker.must("cp " + dir + " web:/srv/public")
	equal(t, must(get("http://"+strings.TrimSpace(docker.run("port web 80"))+"/srv/public/page")), "hello")
	docker.must("cp web:/srv/public/. " + filepath.Join(dir, "back"))
	equal(t, string(must(os.ReadFile(filepath.Join(dir, "back", "page")))), "hello")
	equal(t, docker.run("exec -w /srv web cat public/page"), "hello")
	equal(t, docker.feed("echoed", "exec -i web cat"), "echoed")
	equal(t, strings.HasPrefix(docker.run("exec web vi"), "exit 127: vi: not found"), true)

	docker.must("update --memory 64m --memory-swap 64m web")
	equal(t, docker.run("stats --no-stream --format {{.Name}},{{.MemUsage}},{{.PIDs}}"), "web,0B / 64MiB,1\n")
	equal(t, strings.HasSuffix(docker.run("top web"), " web\n"), true)

	equal(t, strings.Contains(docker.run("volume rm site"), "volume is in use"), true)
	equal(t, strings.Contains(docker.run("network rm back"), "has active endpoints"), true)
	docker.must("stop web")
	equal(t, string(must(io.ReadAll(logs))), "stopping\n")
	equal(t, must(events.ReadString('\n'))+must(events.ReadString('\n')), "start\ndie\n")
	docker.must("start web")
	docker.must("rm -f web")
	docker.must("volume rm site")
	docker.must("network rm back")
	equal(t, docker.run("ps -aq")+docker.run("volume ls -q")+docker.run("network ls -q --filter type=custom"), "")
}
