package supervisor

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/kubernetes"
)

// buildTag marks test files that only the supervisor compiles.
const buildTag = "supervised"

// goTest is the go test command to run. Our flags go before the user's, so the user's win.
type goTest struct {
	args  []string
	flags []string // GOFLAGS
	env   []string
}

// startReadingGoFlags returns a function that waits for the user's GOFLAGS. They may be
// set by go env -w, which the variable that we set would hide.
func startReadingGoFlags() func() ([]string, error) {
	if flags := os.Getenv("GOFLAGS"); flags != "" {
		return func() ([]string, error) { return strings.Fields(flags), nil }
	}
	var flags strings.Builder
	query := exec.Command("go", "env", "GOFLAGS")
	query.Stdout, query.Stderr = &flags, os.Stderr
	err := query.Start()
	return func() ([]string, error) {
		if err == nil {
			err = query.Wait()
		}
		if err != nil {
			return nil, fmt.Errorf("running go: %w", err)
		}
		return strings.Fields(flags.String()), nil
	}
}

// onePackageAtATime adds -p 1, unless the user has set -p, so that many test processes do
// not log in to an SSH server at once.
func (g *goTest) onePackageAtATime() {
	if !slices.ContainsFunc(slices.Concat(g.flags, g.args), func(arg string) bool { return isFlag(arg, "p") }) {
		g.prepend("-p", "1")
	}
}

// prepend puts args before the other arguments, but after -C, which go requires to be
// first.
func (g *goTest) prepend(args ...string) {
	at := 0
	if len(g.args) > 0 && isFlag(g.args[0], "C") {
		if at = min(2, len(g.args)); strings.Contains(g.args[0], "=") {
			at = 1
		}
	}
	g.args = slices.Concat(g.args[:at], args, g.args[at:])
}

func isFlag(arg, name string) bool {
	flag, _, _ := strings.Cut(arg, "=")
	return flag == "-"+name || flag == "--"+name
}

// useEmulator points the tests at the emulator, and turns the test cache off. The cache
// cannot see a DOCKER_HOST that is read before m.Run, so it would report a pass on the
// emulator as a pass on a real engine.
func (g *goTest) useEmulator(host string) {
	g.prepend("-count=1")
	g.env = append(g.env, "DOCKER_HOST="+host, "DOCKER_CONTEXT=", "DOCKER_TLS_VERIFY=", "DOCKER_TLS=", "DOCKER_API_VERSION=")
	if os.Getenv(engine.ChoiceVariable) == kubernetes.Scheme { // which would come before DOCKER_HOST
		g.env = append(g.env, engine.ChoiceVariable+"=docker")
	}
}

func (g *goTest) command() *exec.Cmd {
	cmd := exec.Command("go", append([]string{"test"}, g.args...)...)
	cmd.Env = append(append(os.Environ(), g.env...), "GOFLAGS=-tags="+buildTag+" "+strings.Join(g.flags, " "))
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd
}
