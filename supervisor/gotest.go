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

// goTest is the go test to run. What we add goes into GOFLAGS, ahead of what is
// there, so that the user's arguments are untouched and the user's flags win.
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
func (g *goTest) onePackageAtATime() { g.flags = slices.Insert(g.flags, 0, "-p=1") }

// useEmulator turns the test cache off. It cannot see a DOCKER_HOST that is
// read before m.Run, and would replay a pass on the emulator for a real engine.
func (g *goTest) useEmulator(host string) {
	g.flags = slices.Insert(g.flags, 0, "-count=1")
	g.env = append(g.env, "DOCKER_HOST="+host, "DOCKER_CONTEXT=", "DOCKER_TLS_VERIFY=", "DOCKER_TLS=", "DOCKER_API_VERSION=")
}

func (g *goTest) command() *exec.Cmd {
	cmd := exec.Command("go", append([]string{"test"}, g.args...)...)
	cmd.Env = append(append(os.Environ(), g.env...), "GOFLAGS=-tags="+buildTag+" "+strings.Join(g.flags, " "))
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd
}
