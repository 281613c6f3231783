package docker

import (
	"context"
	"maps"
	"net/netip"
	"testing"

	imagetypes "github.com/moby/moby/api/types/image"

	core "github.com/zukhruf-testing/zukhruf/internal/container"
)

// GroupOptions says how to fill a [Group].
type GroupOptions struct {
	// Kind names the group in messages, such as "Compose stack".
	Kind string
	// Create makes the group's members with [Group.CLI], and waits until they are ready.
	// Its context ends shortly before the test's deadline. If it fails, the test fails, and
	// cleanup removes what it has made.
	Create func(ctx context.Context, g *Group) error
}

// Group is a set of containers, volumes, networks and images that the Docker CLI makes for
// a test. Call its methods other than Cleanup only from [GroupOptions.Create].
type Group struct {
	// Name is unique. Name each volume with it and an underscore as a prefix: the engine
	// may make a volume again without its labels while a killed run is being reaped.
	Name string
	// Labels make an object a member of the group. Give them to everything.
	Labels map[string]string
	// PublishIP is the address on which to publish ports.
	PublishIP netip.Addr
	// Dir is a private folder on this machine, which is removed when Create returns.
	Dir string

	inner *core.Group
}

// CLICommand is a command for the user's docker program.
type CLICommand struct {
	Args []string          // those that follow "docker"
	Env  map[string]string // added to the test's own
	// Creates says that the command creates containers, volumes or networks. If it fails or
	// is killed, the reaper goes on looking for them for a minute.
	Creates bool
	// Builds says the same of images. Such a command is refused without BuildKit.
	Builds bool
}

// Group gives the test a group, and calls o.Create to fill it. Package compose is built on it.
//
// The members are removed together when the test ends, kept together if it fails and the
// user asks for that, and reaped after a kill. A failed test's log has the last output of
// each container that [Group.Containers] has returned.
func (e *Engine) Group(t testing.TB, o GroupOptions) *Group {
	t.Helper()
	g := new(Group)
	inner := core.GroupOptions{Kind: o.Kind}
	if o.Create != nil {
		inner.Create = func(ctx context.Context, made *core.Group) error {
			*g = Group{Name: made.Name, Labels: maps.Clone(made.Labels), PublishIP: made.PublishIP, Dir: made.Dir, inner: made}
			return o.Create(ctx, g)
		}
	}
	acquireWith(t, e, core.NewGroup, inner)
	return g
}

// CLI runs a command against the group's engine and that engine's own builder, whichever
// ones the user has selected. It returns what the command printed on both streams. A
// non-zero exit is an error. The command ends when ctx does, or when this process dies.
func (g *Group) CLI(ctx context.Context, c CLICommand) (output string, err error) {
	return g.inner.CLI(ctx, core.CLICommand(c))
}

// Pull pulls an image if the engine lacks it, as [Engine.Start] would, and describes it.
// The image does not become a member. platform may be empty.
func (g *Group) Pull(ctx context.Context, name, platform string) (imagetypes.InspectResponse, error) {
	return g.inner.Pull(ctx, name, platform)
}

// InspectImage describes an image that the engine has. It never pulls.
func (g *Group) InspectImage(ctx context.Context, name string) (imagetypes.InspectResponse, error) {
	return g.inner.InspectImage(ctx, name)
}

// Containers returns handles for the group's containers, whether or not they are running.
func (g *Group) Containers(ctx context.Context) ([]*Container, error) {
	inner, err := g.inner.Containers(ctx)
	all := make([]*Container, len(inner))
	for i, c := range inner {
		all[i] = &Container{ID: c.ID, inner: c}
	}
	return all, err
}

// CopyFolder copies a folder of this machine to target in one of the group's containers, so that
// a volume there can stand in for a bind mount. Modes and times are kept. The copy belongs to
// the container's user if it has one, and otherwise to the folder's owner. Sockets, pipes and
// what other mounts hide are left out.
func (g *Group) CopyFolder(ctx context.Context, c *Container, source, target string) error {
	return c.inner.CopyFolder(ctx, source, target)
}

// Serve connects to the published ports of one of the group's containers, and waits until
// it is ready. The container must have been started. Of the options it reads only Port,
// Ports, Started, Ready and ReadyTimeout.
//
// With no Ready check and no TCP main port, the container is ready at once. With no ports,
// it may also have exited with code 0.
func (g *Group) Serve(ctx context.Context, c *Container, o Options) (*Service, error) {
	s := new(Service)
	inner, err := g.inner.Serve(ctx, c.inner, o.inner(s))
	if err != nil {
		return nil, err
	}
	return s.syncWith(inner), nil
}

// Cleanup removes the group's members early. It may be repeated.
func (g *Group) Cleanup(ctx context.Context) error {
	return g.inner.Cleanup(ctx)
}
