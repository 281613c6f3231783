package emulator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/acquire"
	"github.com/zukhruf-testing/zukhruf/internal/sys/scratch"
)

// Options configure an emulator. The zero value works.
type Options struct {
	// Seed decides ids, fault rates and jitter.
	Seed uint64

	// Images are present in every namespace, by reference, as in "app:1". One
	// that has been removed can be pulled again.
	Images map[string]Image

	// Attach sets the write sizes and buffer limits of attached streams.
	Attach AttachOptions

	// Service has the settings that all emulators share: the admin prefix and
	// key, controls at boot, and limits.
	Service service.Options
}

// Emulator is an emulated engine, and an [net/http.Handler]. Its controls act
// on the default namespace. To serve it, call its Listen.
type Emulator struct {
	*service.Runtime
	Scenario
	shared *sharedConfig
}

// sharedConfig is what all of an emulator's instances share, whatever their namespace
// and branch: the processed Options, the running programs, and the count of attachments.
type sharedConfig struct {
	images          map[string]imageRecord // by reference
	programs        map[string]Program     // by imageRecord.Program
	attachOptions   AttachOptions
	processes       processTable
	attachmentCount atomic.Int64 // how many have been made, for their ids
}

// New returns an emulator, which the caller must close.
func New(o Options) (*Emulator, error) {
	s := &sharedConfig{}
	if err := cmp.Or(s.loadImages(o.Images), s.loadAttach(o.Attach)); err != nil {
		return nil, fmt.Errorf("starting the docker emulator: %w", err)
	}
	o.Service.Seed = cmp.Or(o.Seed, o.Service.Seed)
	rt, err := service.New(s.definition(), o.Service)
	if err != nil {
		return nil, err
	}
	return &Emulator{rt, Scenario{rt.Admin}, s}, nil
}

// programGrace is how long Close waits for killed programs to return.
const programGrace = 2 * time.Second

// Close ends every connection, wait and stream, kills the programs and frees
// their ports. If a program has not returned two seconds after its context ended,
// Close gives up on it and returns an error that names it. It may be repeated.
func (e *Emulator) Close() error {
	return errors.Join(e.Runtime.Close(), e.shared.processes.wait(programGrace))
}

// Namespace has the controls of one namespace.
type Namespace struct {
	*service.Admin
	Scenario
}

// Namespace returns the controls of a namespace, which it makes on first use.
func (e *Emulator) Namespace(name string) (*Namespace, error) {
	admin, err := e.Runtime.Namespace(name)
	if err != nil {
		return nil, err
	}
	return &Namespace{admin, Scenario{admin}}, nil
}

// Server is an emulator that is served for one test.
type Server struct {
	*Emulator

	// Host is the value for DOCKER_HOST.
	Host string

	dir *scratch.Dir
}

// Start serves an emulator on a private Unix socket until the test ends. The
// socket's directory is removed even if the process is killed.
func Start(t testing.TB, o Options) *Server {
	t.Helper()
	e, err := New(o)
	if err != nil {
		t.Fatal(err)
	}
	dir, socket, err := scratch.NewSocket()
	if err != nil {
		t.Fatalf("starting the docker emulator: %v", errors.Join(err, e.Close()))
	}
	s := &Server{Emulator: e, Host: "unix://" + filepath.ToSlash(socket), dir: dir}
	acquire.Cleanup(t, "the Docker emulator", s.Cleanup)
	if _, err := e.Listen("unix", socket); err != nil {
		t.Fatal(err)
	}
	return s
}

// Cleanup closes the server early, and removes its socket's directory. It may be repeated.
func (s *Server) Cleanup(context.Context) error { return errors.Join(s.Close(), s.dir.Remove()) }
