package kubernetes

import (
	"errors"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

// listed returns what listProcesses prints for one process of a probe's container.
func listed(pid, container, name string, args ...string) string {
	env := "PATH=/bin\x00HOSTNAME=pod\x00KUBERNETES_PORT=443\x00A=b=c\x00" + probeVariable + "=" + container + "\x00"
	return strings.Join([]string{pid, name + "\n", strings.Join(args, "\x00") + "\x00", env, "\x1d"}, "\x1e")
}

func TestAProbeTellsTheEntrypointFromTheCommand(t *testing.T) {
	t.Parallel()
	const script, name = "/usr/local/bin/docker-entrypoint.sh", "docker-entrypoi"
	shell := listed("30", mainContainer, "sh", "sh")
	facts := factsOf(shell+
		listed("100", withCommand, "sleep", "sleep", "1")+ // a child, which sorts first as text
		listed("9", withCommand, name, "/usr/bin/env", "bash", script, "--", "postgres", "")+
		listed("20", withArgument, name, "/usr/bin/env", "bash", script, "--", probeArgument), nil)
	same(t, facts.Entrypoint, []string{script, "--"})
	same(t, facts.Cmd, []string{"postgres", ""})
	same(t, facts.Env, []string{"A=b=c", "PATH=/bin"})

	facts = factsOf(shell+listed("9", withCommand, "sh", "/bin/sh", "-c", "sh"), errors.New(`exec: "`+probeArgument+`": not found`))
	same(t, facts.Entrypoint, nil)
	same(t, facts.Cmd, []string{"/bin/sh", "-c", "sh"})

	expect.Contains(t, factsOf(shell+listed("9", withCommand, "server", "server"), nil).Problem, "could not be read")
}
