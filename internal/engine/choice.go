package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"
	"syscall"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/engine/kubernetes"
	"github.com/zukhruf-testing/zukhruf/internal/engine/local"
)

// ChoiceVariable names the variable that says where servers run.
const ChoiceVariable = "ZUKHRUF_TESTING_ENGINE"

// localScheme is that of the local engine's endpoint, whose path is its root.
const localScheme = "local"

// SelectForServers is [Select] for a server that can also run as a local process.
// It returns the local engine if [ChoiceVariable] says so, or if nobody has chosen
// an engine and none is at the default socket.
func SelectForServers() (ep Endpoint, why string, err error) {
	switch choice := os.Getenv(ChoiceVariable); choice {
	case "local":
		why = ChoiceVariable + " is local"
	case "", "docker", kubernetes.Scheme:
		if ep, why, err = Select(); err != nil {
			return ep, why, Required(err)
		} else if choice != "" || why != whyDefault || !ep.absent() {
			return ep, why, nil
		}
		why = "no engine was chosen, and none is at " + ep.Host
	default:
		return Endpoint{}, "", fmt.Errorf("%s=%s: give docker, local or kubernetes, or leave it unset", ChoiceVariable, choice)
	}
	root, err := local.Root()
	return Endpoint{Host: localScheme + "://" + root}, why, err
}

// absent reports whether the endpoint's socket or pipe is missing, or was left by an
// engine that has stopped. An engine that this user may not use is not absent.
func (ep Endpoint) absent() bool {
	if _, answered := opened.Load(ep); answered {
		return false
	}
	scheme, path, _ := strings.Cut(ep.Host, "://")
	if scheme != "unix" {
		_, err := os.Stat(path)
		return errors.Is(err, fs.ErrNotExist)
	}
	conn, err := net.Dial(scheme, path)
	if err == nil {
		_ = conn.Close()
	}
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED)
}

// ExplainNoProgram adds to err, which says that no installed program fits a server, why
// one was looked for.
func ExplainNoProgram(err error) error {
	if os.Getenv(ChoiceVariable) == "" {
		return Required(fmt.Errorf("no engine is at %s, and the server cannot run as a local process: %w", client.DefaultDockerHost, err))
	}
	return fmt.Errorf("%s is local: %w", ChoiceVariable, err)
}

// Local reports whether the engine runs servers as processes of this machine.
func (e *Engine) Local() bool { return e.endpoint.Scheme() == localScheme }

func (e *Engine) openLocal(ctx context.Context) (err error) {
	if e.api, err = local.Open(strings.TrimPrefix(e.endpoint.Host, localScheme+"://")); err != nil {
		return err
	}
	info, err := e.api.Info(ctx, client.InfoOptions{})
	e.info = info.Info
	return err
}
