package supervisor

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// buildTag marks test files that only the supervisor compiles.
const buildTag = "supervised"

// goTest is the go test to run. What we add goes ahead of the user's flags,
// which therefore win.
type goTest struct {
	args  []string
	flags []string // GOFLAGS
	env   []string
}

// goFlagsSoon starts reading GOFLAGS, which the variable would otherwise hide
// if it is set by go env -w.
func goFlagsSoon() func() ([]string, error) {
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

// onePackageAtATime spares an SSH server the logins of many test processes.
func (g *goTest) onePackageAtATime() {
	if !slices.ContainsFunc(slices.Concat(g.flags, g.args), func(arg string) bool { return isFlag(arg, "p") }) {
		g.prepend("-p", "1")
	}
}

// prepend keeps -C first, as go requires.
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

// useEmulator turns the test cache off. It cannot see a DOCKER_HOST that is
// read before m.Run, and would replay a pass on the emulator for a real engine.
func (g *goTest) useEmulator(host string) {
	g.prepend("-count=1")
	g.env = append(g.env, "DOCKER_HOST="+host, "DOCKER_CONTEXT=", "DOCKER_TLS_VERIFY=", "DOCKER_TLS=", "DOCKER_API_VERSION=")
}

func (g *goTest) command() *exec.Cmd {
	cmd := exec.Command("go", append([]string{"test"}, g.args...)...)
	cmd.Env = append(append(os.Environ(), g.env...), "GOFLAGS=-tags="+buildTag+" "+strings.Join(g.flags, " "))
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd
}
