package servicetest

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/cli"
	"github.com/zukhruf-testing/zukhruf/internal/db/existing"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/acquire"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/service"
)

// child returns a command that acquires a handle, writes "child" to it, prints its name
// and URL, and then calls end. It is a run of its own, even under the supervisor.
func (s Subject) child(t *testing.T, acquire func(testing.TB) *service.Handle, end func(*testing.T)) *exec.Cmd {
	cmd := childtest.Command(t, func(t *testing.T) {
		h := acquire(t)
		put(t, s.dial(t, h.URL), "child")
		fmt.Println("acquired", h.Name, h.URL)
		end(t)
	})
	cmd.Env = append(cmd.Env, run.IDVariable+"=", run.DirVariable+"=")
	return cmd
}

// acquired returns the name and URL that a failing child has printed, and its whole output.
func acquired(t *testing.T, child *exec.Cmd) (name, url, output string) {
	output = childtest.Fails(t, child, "acquired ")
	found := regexp.MustCompile(`acquired (\w+) (\S+)`).FindStringSubmatch(output)
	return found[1], found[2], output
}

func killSelf(t *testing.T) {
	self, err := os.FindProcess(os.Getpid())
	expect.NoError(t, err)
	expect.NoError(t, self.Kill())
	select {}
}

func (s Subject) killedRunIsReaped(t *testing.T) {
	child := s.child(t, s.New, killSelf)
	mine := s.New(t)
	c := s.dial(t, mine.URL)
	put(t, c, "parent")
	name, url, _ := acquired(t, child)
	urls := append(pastRelay(t, mine, url), url)
	// On a busy machine, a reaper that starts mongosh takes most of a minute.
	expect.Within(t, 2*time.Minute, func() error {
		err := unlisted(t, mine, name)
		for _, url := range urls {
			err = errors.Join(err, s.refuses(url))
		}
		return err
	})
	wantValue(t, c, "parent")
}

// pastRelay returns rawURL with each of the ports that h's server publishes on this machine, if
// h's own port is a relay's. A relay ends with its process, so its refusal proves nothing.
func pastRelay(t *testing.T, h *service.Handle, rawURL string) (urls []string) {
	e := serverEngine(t)
	if !e.Local() && e.Endpoint().Scheme() != "unix" {
		return nil
	}
	found, err := e.API().ContainerInspect(t.Context(), h.ContainerID, client.ContainerInspectOptions{})
	expect.NoError(t, err)
	u, err := url.Parse(rawURL)
	expect.NoError(t, err)
	for _, bindings := range found.Container.NetworkSettings.Ports {
		for _, binding := range bindings {
			if binding.HostPort == strconv.Itoa(h.Port) {
				return nil
			}
			u.Host = net.JoinHostPort(binding.HostIP.String(), binding.HostPort)
			urls = append(urls, u.String())
		}
	}
	return urls
}

func (s Subject) keptUntilPrune(t *testing.T, fixture func(testing.TB) *service.Handle) {
	child := s.child(t, fixture, (*testing.T).Fail)
	// Over SSH, the child's URL is that of a forward, which ends with the child.
	direct := serverEngine(t).Endpoint().Scheme() != "ssh"
	for _, variable := range []string{"XDG_STATE_HOME", "TMPDIR"} { // so that prune sees only the child's run
		dir := t.TempDir()
		t.Setenv(variable, dir)
		child.Env = append(child.Env, variable+"="+dir)
	}
	child.Env = append(child.Env, acquire.KeepVariable+"=failed")
	name, _, output := acquired(t, child)
	// The child's own URL may be that of a relay, which has ended with the child.
	kept := regexp.MustCompile("kept " + s.Kind + " lease " + name + ` at (\S*[^\s;,.])`).FindStringSubmatch(output)
	if kept == nil {
		t.Fatalf("the child did not say that it has kept %s:\n%s", name, output)
	}
	url := kept[1]
	expect.Contains(t, output, "zukhruf connect "+name)
	if !direct {
		expect.Contains(t, output, "ssh -N -L "+regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(url)+":")
	}
	expect.Eventually(t, func() error { // the run counts as live until its reaper has finished
		if said := zukhruf("prune", "-dry-run"); !strings.Contains(said, "kept lease "+name) {
			return errors.New(said)
		}
		return nil
	})
	if s.ConnectArgs != nil {
		expect.Contains(t, zukhruf(append([]string{"connect", name, "--"}, s.ConnectArgs...)...), "child")
	} else if direct {
		wantValue(t, s.dial(t, url), "child")
	}
	if direct {
		put(t, s.dial(t, url), "parent")
	}
	expect.Contains(t, zukhruf("ps"), name, url)
	expect.Contains(t, zukhruf("prune"), "removed")
	expect.NoError(t, s.refuses(url))
}

// zukhruf runs the command, and returns what it printed. Its status is ignored,
// since other tests' servers may stop while it looks.
func zukhruf(args ...string) string {
	var output strings.Builder
	cli.Main(args, &output, &output)
	return output.String()
}

func (s Subject) existingServer(t *testing.T) {
	if !childtest.InChild() {
		t.Setenv(existing.Variable(s.Kind), s.AdminURL(t))
		t.Setenv("XDG_STATE_HOME", t.TempDir()) // so that prune sees only this test's runs
		t.Setenv("TMPDIR", t.TempDir())
	}
	s.runIsolation(t)
	if s.Pinned != nil {
		t.Run("MustHaveThePinnedVersion", func(t *testing.T) {
			s.Pinned(t, s.Major)
			spytest.Fails(t, func(t testing.TB) { s.Pinned(t, "99") }, "asks for version 99, and the existing server is version "+s.Major+".")
		})
	}
	t.Run("TheNextProcessReapsAKilledOneAndPruneRemovesWhatIsKept", func(t *testing.T) {
		child := s.child(t, s.New, killSelf)
		keeper := exec.CommandContext(t.Context(), child.Path, child.Args[1:]...)
		keeper.Env = append(slices.Clone(child.Env), acquire.KeepVariable+"=failed")
		keptName, keptURL, _ := acquired(t, keeper)
		_, url, _ := acquired(t, child)
		expect.Eventually(t, func() error {
			h := s.New(t)
			if h.ContainerID != "" {
				t.Errorf("the variable is set, but the test got the container %.12s", h.ContainerID)
			}
			return errors.Join(h.Cleanup(t.Context()), s.refuses(url))
		})
		wantValue(t, s.dial(t, keptURL), "child")

		mine := s.dial(t, s.New(t).URL)
		put(t, mine, "parent")
		expect.Contains(t, zukhruf("prune"), "removed kept lease "+keptName+" on the server in "+existing.Variable(s.Kind))
		expect.NoError(t, s.refuses(keptURL))
		wantValue(t, mine, "parent")
	})
}
