package ssh

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

// clientOptions are for an ssh that only passes one request to a master. It
// reads no configuration, which could add forwards or commands to the request.
// If the master is gone or refuses, ssh would log in by itself; the
// ProxyCommand makes that fail at once.
var clientOptions = []string{"-F", "/dev/null", "-o", "ProxyCommand=false", "-T"}

// sshFailed is ssh's exit status when the failure is its own, and not that of a
// remote command.
const sshFailed = 255

var (
	// errRefused marks a request that the master or the server has turned down.
	errRefused = errors.New("ssh refused")
	// refusalLine matches how a client reports such a request, and captures the reason.
	refusalLine = regexp.MustCompile(`(?:forwarding|session) request failed: ([^\r\n]*)`)
)

// client returns an ssh command that uses the master whose control socket is in
// f. It runs in a session of its own, so that a Ctrl-C does not end it in the
// middle of a cleanup. It cannot outlive the master.
func (h *Host) client(ctx context.Context, f *folder, options []string, remoteCommand ...string) *exec.Cmd {
	args := slices.Concat(clientOptions, options, []string{"-S", f.path(controlFile), "--", h.name}, remoteCommand)
	cmd := exec.CommandContext(ctx, h.command[0], args...)
	cmd.SysProcAttr = detached()
	return cmd
}

// request runs a client with these options, such as "-O forward", until it exits.
func (l *login) request(ctx context.Context, options ...string) error {
	var stderr strings.Builder
	cmd := l.host.client(ctx, l.folder, options)
	cmd.Stderr = &stderr
	err := cmd.Run()
	// This comes first because "-O cancel" exits with 0 even if it was refused.
	if refused := refusalIn(stderr.String()); refused != nil {
		return refused
	}
	if err != nil {
		return l.explain(ctx, fmt.Errorf("%w: %s", err, strings.TrimSpace(stderr.String())))
	}
	return nil
}

// refusalIn returns an error that wraps errRefused if a client has printed a
// refusal, and nil otherwise.
func refusalIn(stderr string) error {
	if found := refusalLine.FindStringSubmatch(stderr); found != nil {
		return fmt.Errorf("%w: %s", errRefused, found[1])
	}
	return nil
}
