// Package backend is the interface between the fixtures' logic and whatever
// runs their containers: a Docker engine, a Kubernetes cluster, or processes on
// this machine.
package backend

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

// Backend runs containers. Its plain calls are those of the Docker Engine API,
// with that API's types and errors. The calls that stream are methods of their
// own, so that an implementation needs none of Docker's wire formats.
//
// An implementation embeds [Unsupported], and overrides what it can do.
type Backend interface {
	client.APIClient

	// Exec starts c in a running container. The caller must call wait, which
	// copies all the output and then returns the exit code. When ctx ends, wait
	// returns, and the command may run on.
	Exec(ctx context.Context, id string, c Command) (wait func() (int, error), err error)
	// Spawn starts a command in a running container, and leaves it running.
	Spawn(ctx context.Context, id string, args []string) error
	// AwaitExit starts waiting for a container to exit. The caller must call
	// result, which gives the exit code even if the container has removed itself.
	AwaitExit(ctx context.Context, id string, condition container.WaitCondition) (result func() (int, error))
	// Attach connects to the output of a container that is about to start. The
	// caller must call drain, which copies all of it even if the container removes
	// itself. Either writer may be nil.
	Attach(ctx context.Context, id string, tty bool, stdout, stderr io.Writer) (drain func() error, err error)
	// CopyLogs copies the part of a container's output that o selects. Either
	// writer may be nil.
	CopyLogs(ctx context.Context, id string, tty bool, o client.ContainerLogsOptions, stdout, stderr io.Writer) error
}

// Command is a command to run inside a container.
type Command struct {
	Args           []string
	Env            []string
	User, Dir      string
	Stdin          io.Reader // nil: no input
	Stdout, Stderr io.Writer // nil: discarded
	// TerminalSize, if set, gives the command a terminal, all of whose output goes
	// to Stdout. It is called repeatedly, and the terminal is resized to match.
	TerminalSize func() (rows, columns uint)
}

// CopyInput copies a [Command]'s Stdin to the command, and sends the error of a failed
// read to failed. The caller closes the command's input only afterwards, so that a command
// which succeeds on half of its input is not taken for a success. A failed write only means
// that the command has stopped reading. It returns the number of bytes copied.
func CopyInput(command io.Writer, input io.Reader, failed chan<- error) int64 {
	copied, _ := io.Copy(command, readerFunc(func(p []byte) (int, error) {
		n, err := input.Read(p)
		if err != nil && !errors.Is(err, io.EOF) {
			failed <- err
		}
		return n, err
	}))
	return copied
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// HasLabels reports whether labels pass a listing's "label" filters.
func HasLabels(labels map[string]string, filters client.Filters) bool {
	for filter := range filters["label"] {
		key, want, exact := strings.Cut(filter, "=")
		if value, has := labels[key]; !has || exact && value != want {
			return false
		}
	}
	return true
}

// Unsupported returns a client that connects to nothing. It answers every call
// with a "not implemented" error that names the call and gives the reason.
func Unsupported(reason string) (client.APIClient, error) {
	// With HTTP/2 allowed, net/http adds a TLS configuration, and the client then asks for https.
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetHTTP1(true)
	transport.RegisterProtocol("http", refusal(reason))
	return client.New(
		client.WithHTTPClient(&http.Client{Transport: transport}),
		client.WithAPIVersion(client.MaxAPIVersion),
		client.WithDialContext(func(context.Context, string, string) (net.Conn, error) { return nil, errors.New(reason) }),
	)
}

type refusal string

func (reason refusal) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer r.Body.Close()
	}
	call := r.Method + " " + strings.TrimPrefix(r.URL.Path, "/v"+client.MaxAPIVersion)
	body, err := json.Marshal(map[string]string{"message": call + ": " + string(reason)})
	return &http.Response{
		StatusCode: http.StatusNotImplemented, Request: r,
		Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(string(body))),
	}, err
}
