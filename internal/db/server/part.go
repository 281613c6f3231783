package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"strconv"
	"sync"

	"github.com/moby/moby/api/types/image"

	"github.com/zukhruf-testing/zukhruf/internal/container"
	"github.com/zukhruf-testing/zukhruf/internal/db/lease"
	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/run/sharedserver"
)

// PartOptions mirrors docker.LeaseOptions, which documents its fields.
type PartOptions struct {
	Kind          string
	Server        container.Options
	Wrapper       []string
	Connect       func(context.Context, *container.Service) (io.Closer, error)
	Create        func(context.Context, *Part) (url string, err error)
	Drop          func(context.Context, *Part) error
	DropScript    string
	ConnectScript string
}

// Part is a test's part of any shared server, such as a bucket.
type Part struct {
	Name    string
	Server  *container.Service
	Network string    // on which other containers reach the server
	Admin   io.Closer // what PartOptions.Connect returned
	Hold    *Hold     // nil until Create has succeeded

	url   string
	drop  func(context.Context, *Part) error
	files *fileLedger // nil unless the server is a container
}

// Shell implements docker.Lease.Shell.
func (p *Part) Shell(ctx context.Context, script string, args ...string) (string, error) {
	return p.files.runScript(ctx, script, args)
}

const (
	// openShell is the default ConnectScript.
	openShell = `export ZUKHRUF_NAME="$1"; shift; exec sh "$@"`

	// runAsChild runs its arguments, and exits when they do or at a signal to stop.
	// The kernel ignores such a signal for a container's first process unless that
	// handles it, so not every server could otherwise be stopped when it is idle.
	runAsChild = `trap 'exit 0' TERM INT QUIT; "$@" & wait $!`
)

// missingShell matches what runc and crun say when they cannot find sh.
var missingShell = regexp.MustCompile("\"sh\": executable file not found|executable file `sh` not found")

// partLeases serves all such servers of this process.
var partLeases lease.Manager

// LeasePart creates a part of a shared server, and registers its cleanup.
func LeasePart(ctx context.Context, owner fixture.Owner, e *engine.Engine, o PartOptions) (*Part, error) {
	if o.Kind == "" || o.Create == nil || o.DropScript == "" {
		return nil, errors.New("LeaseOptions needs a Kind, a Create function and a DropScript")
	}
	if e.Emulated() {
		return nil, fmt.Errorf("a lease needs a real engine, and %s is the emulator", e.Endpoint().Host)
	}
	key, err := container.Fingerprint(ctx, e, o.Server)
	if err != nil {
		return nil, err
	}
	part, err := acquirePart(ctx, owner, o, lease.Source{
		Key:  fmt.Sprintf("%p %q %q %q %q %s", e, o.Kind, o.DropScript, o.Wrapper, o.Server.Name, key),
		Find: func(ctx context.Context, _ error) (lease.Server, error) { return findPartServer(ctx, owner, e, o) },
	})
	if err != nil {
		return nil, err
	}
	access := PartAccess(o.Kind, part.Name, part.url, o.ConnectScript, part.Server.ID)
	access.Port = cmp.Or(access.Port, part.Server.Port)
	part.Hold.Access = access
	return part, part.Hold.Begin(ctx, owner)
}

// PartAccess says how a person reaches a kept part in a container.
func PartAccess(kind, name, partURL, connectScript, containerID string) Access {
	a := Access{
		Database: name, URL: partURL, Container: containerID, noun: partNoun(kind),
		Client: []string{"sh", "-c", cmp.Or(connectScript, openShell), "connect", name},
	}
	if u, err := url.Parse(partURL); err == nil {
		a.Port, _ = strconv.Atoi(u.Port()) // 0 if the URL has none
	}
	return a
}

func partNoun(kind string) string { return kind + " " + inventory.PartNoun }

// acquirePart creates a part on the source's server, whose admin is a [partAdmin].
// The caller must fill in the Access of the part's Hold, and begin it.
func acquirePart(ctx context.Context, owner fixture.Owner, o PartOptions, source lease.Source) (*Part, error) {
	var part *Part
	var shared *Shared
	// The admin session outlives this call, so the caller's functions are not given to it.
	create := lease.Schema{Apply: func(ctx context.Context, admin lease.Admin, name string) (err error) {
		a := admin.(*partAdmin)
		shared, part = a.server, new(a.part)
		part.Name, part.drop = name, o.Drop
		if part.url, err = o.Create(ctx, part); err != nil {
			return fmt.Errorf("creating a %s: %w", partNoun(o.Kind), err)
		}
		return nil
	}}
	l, err := partLeases.Acquire(ctx, source, create, owner.Progress)
	if err != nil {
		return nil, err
	}
	l.Client.(*partClient).part = part
	part.Hold = &Hold{Lease: l, Server: shared}
	part.Hold.Cleanup = fixture.Once(part.Hold.Release)
	return part, nil
}

func findPartServer(ctx context.Context, owner fixture.Owner, e *engine.Engine, o PartOptions) (lease.Server, error) {
	options, image, err := resolveImage(ctx, owner, e, o.Server)
	if err != nil {
		return lease.Server{}, e.Explain(ctx, err)
	}
	network, err := e.SharedNetwork(ctx)
	if err != nil {
		return lease.Server{}, e.Explain(ctx, err)
	}
	if network != "" {
		options.Networks = append([]container.Link{{Network: network}}, options.Networks...)
	}
	options.Tmpfs = Merge(options.Tmpfs, map[string]string{ledgerFolder: "mode=1777"})
	WrapEntrypoint(&options, image, append([]string{"sh", "-c", runAsChild, "zukhruf"}, o.Wrapper...)...)
	noun := partNoun(o.Kind)
	shared, err := FindShared(ctx, owner, e, SharedOptions{
		Kind: o.Kind, Noun: noun, Options: noun + "s", Container: options, Image: image, Scripts: fileLedgerScripts(o.DropScript),
	})
	if err != nil && missingShell.MatchString(err.Error()) {
		err = fmt.Errorf("a shared %s server needs an image with sh, such as a tag that ends in alpine: %w", o.Kind, err)
	}
	if err != nil {
		return lease.Server{}, err
	}
	shells := &ledgerShells{server: shared}
	drop := func(ctx context.Context, name string) error {
		if _, err := sharedserver.OnServer(ctx, e, shared.ID, []string{"sh", "-c", o.DropScript, "drop", name}); err != nil {
			return fmt.Errorf("DropScript: %w", err)
		}
		return nil
	}
	connect := func(ctx context.Context, id string) (lease.Admin, error) {
		files, err := openFileLedger(ctx, shells, id)
		if err != nil {
			return nil, err
		}
		a := &partAdmin{sessionLedger: files, server: shared, part: Part{Server: shared.Service, Network: network, files: files}, drop: drop}
		if o.Connect != nil {
			if a.part.Admin, err = o.Connect(ctx, shared.Service); err != nil {
				return nil, errors.Join(err, files.Close())
			}
		}
		return a, nil
	}
	return lease.Server{Host: shared, Connect: connect, Kind: o.Kind, Noun: noun, NewName: NewPartName, Run: shared.Run.ID, Stateless: true}, nil
}

// resolveImage pulls the options' image if need be, and describes it. On the local engine
// it finds the program instead, and returns the options that run that.
func resolveImage(ctx context.Context, owner fixture.Owner, e *engine.Engine, o container.Options) (_ container.Options, found image.InspectResponse, err error) {
	if e.Local() {
		o, err = container.Localize(ctx, e, o)
		return o, found, err
	}
	platform, err := engine.Platform(o.Platform)
	if err == nil {
		found, err = e.EnsureImage(ctx, o.Image, platform, owner.Progress)
	}
	return o, found, err
}

// sessionLedger is a ledger that also knows which admin sessions are alive.
// Opening it begins a session, and closing it ends that session.
type sessionLedger interface {
	ledger.Ledger
	Alive(ctx context.Context, id string) (bool, error)
	io.Closer
}

// partAdmin is the [lease.Admin] of a server that has no templates, and whose
// state we cannot see.
type partAdmin struct {
	sessionLedger
	server  *Shared // nil for an existing server
	part    Part    // the fields that all of the session's parts share
	drop    func(ctx context.Context, name string) error
	dropped sync.Map // the names of the parts that the caller's Drop function has removed
}

func (a *partAdmin) Close() (err error) {
	if a.part.Admin != nil {
		err = a.part.Admin.Close()
	}
	return errors.Join(err, a.sessionLedger.Close())
}

func (a *partAdmin) Ledger() ledger.Ledger    { return a.sessionLedger }
func (a *partAdmin) Features() lease.Features { return lease.Features{} }

// Create does nothing, because applying the "schema" creates the part.
func (a *partAdmin) Create(context.Context, string) error { return nil }

func (a *partAdmin) ServerState(context.Context) ([]string, error) { return nil, nil }

func (a *partAdmin) Seal(context.Context, string) (int64, error) { return 0, errors.ErrUnsupported }
func (a *partAdmin) Clone(context.Context, string, string) error { return errors.ErrUnsupported }

func (a *partAdmin) Open(context.Context, string, string) (lease.Client, error) {
	return &partClient{admin: a}, nil
}

func (a *partAdmin) Drop(ctx context.Context, name string) error {
	if _, done := a.dropped.LoadAndDelete(name); done {
		return nil
	}
	return a.drop(ctx, name)
}

type partClient struct {
	admin *partAdmin
	part  *Part
}

// Fence drops the part by the caller's function. If there is none or it fails, the script does.
func (c *partClient) Fence(ctx context.Context) (reusable bool, err error) {
	if c.part.drop == nil {
		return false, errors.ErrUnsupported
	}
	if err = c.part.drop(ctx, c.part); err == nil {
		c.admin.dropped.Store(c.part.Name, true)
	}
	return false, err
}

func (c *partClient) Begin(context.Context) error         { return nil }
func (c *partClient) Reset(context.Context, string) error { return errors.ErrUnsupported }
func (c *partClient) Close()                              {}
