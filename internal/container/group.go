package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/sys/scratch"
)

// GroupOptions mirrors docker.GroupOptions, which documents its fields.
type GroupOptions struct {
	Kind   string
	Create func(context.Context, *Group) error
}

// CLICommand mirrors docker.CLICommand, which documents its fields.
type CLICommand struct {
	Args            []string
	Env             map[string]string
	Creates, Builds bool
}

// Group implements docker.Group.
type Group struct {
	Name      string
	Labels    map[string]string
	PublishIP netip.Addr
	Dir       string

	*acquisition
	built      atomic.Bool
	membersMu  sync.Mutex
	members    map[string]*acquisition // by container id; each watches one for a crash
	creatingMu sync.Mutex              // held while a command that creates things runs
}

// NewGroup implements docker.Engine.Group.
func NewGroup(ctx context.Context, owner fixture.Owner, e *engine.Engine, o GroupOptions) (*Group, error) {
	return acquire(ctx, owner, e, cmp.Or(o.Kind, "group"), func(a *acquisition) (_ *Group, err error) {
		if err := e.RefuseOnKubernetes("running Compose or the Docker CLI"); err != nil {
			return nil, err
		}
		if o.Create == nil {
			return nil, errors.New("GroupOptions.Create is required")
		}
		place, err := e.Placement(ctx)
		if err != nil {
			return nil, err
		}
		dir, err := scratch.New()
		if err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, dir.Remove()) }()
		g := &Group{
			Name: a.run.NewGroupName(), Labels: a.run.Labels(), PublishIP: place.Publish, Dir: dir.Path,
			acquisition: a, members: map[string]*acquisition{},
		}
		g.Labels[label.Group] = g.Name
		note, err := a.run.NoteMade(e, run.Group, g.Name, a.test)
		if err != nil {
			return nil, err
		}
		a.owned = own(note, func(ctx context.Context) error {
			if err := a.run.RemoveGroup(ctx, e, g.Name, g.built.Load()); err != nil || note.Stage == run.Pending {
				return err // the engine may yet finish a create, so the note stays for the reaper
			}
			return note.Forget()
		})
		owner.OnEnd(o.Kind, g.end) // this runs before the cleanup that removes or keeps the group
		defer a.report(func() string { return "starting a " + o.Kind })()
		return g, o.Create(ctx, g)
	})
}

// end shows the containers' output after a failure, and says how to reach those that are kept.
func (g *Group) end(ctx context.Context, end fixture.Ending) error {
	if end.Failed() && g.owned.exists() {
		for _, c := range g.knownContainers() {
			if output := c.lastOutput(ctx, ""); output != "" {
				end.Log(output)
			}
			if c.owned.exists() && end.Keep() {
				end.Log("kept " + c.describe() + c.howToConnect())
			}
		}
	}
	return g.disconnect(ctx)
}

func (g *Group) disconnect(ctx context.Context) (err error) {
	g.membersMu.Lock()
	defer g.membersMu.Unlock()
	for _, member := range g.members {
		member.stopWatching()
		err = errors.Join(err, member.container.disconnect(ctx))
	}
	return err
}

// Cleanup implements docker.Group.Cleanup.
func (g *Group) Cleanup(ctx context.Context) error {
	return errors.Join(g.disconnect(ctx), g.owned.remove(ctx))
}

// CLI implements docker.Group.CLI.
func (g *Group) CLI(ctx context.Context, c CLICommand) (string, error) {
	env, err := environment("Env", c.Env)
	if err != nil {
		return "", err
	}
	if c.Builds {
		// The classic builder would leave layers with no labels.
		if err := g.engine.CheckBuildKit(ctx); err != nil {
			return "", fmt.Errorf("building an image needs BuildKit, but %w", err)
		}
		g.built.Store(true)
	} else if !c.Creates {
		return g.engine.CLI(ctx, env, c.Args...)
	}
	g.creatingMu.Lock()
	defer g.creatingMu.Unlock()
	note := g.owned.note
	stage := note.Stage // which is still Pending if an earlier command failed
	if err := note.Advance(run.Pending); err != nil {
		return "", err
	}
	output, err := g.engine.CLI(ctx, env, c.Args...)
	if err != nil {
		return output, err // the engine may go on with calls that the command abandoned
	}
	return output, note.Advance(stage)
}

// Pull implements docker.Group.Pull.
func (g *Group) Pull(ctx context.Context, name, platform string) (image.InspectResponse, error) {
	parsed, err := engine.Platform(platform)
	if err != nil {
		return image.InspectResponse{}, err
	}
	return g.engine.EnsureImage(ctx, name, parsed, g.report)
}

// InspectImage implements docker.Group.InspectImage.
func (g *Group) InspectImage(ctx context.Context, name string) (image.InspectResponse, error) {
	found, err := g.engine.API().ImageInspect(ctx, name)
	return found.InspectResponse, err
}

// Containers implements docker.Group.Containers.
func (g *Group) Containers(ctx context.Context) ([]*Container, error) {
	filters := client.Filters{}.Add("label", label.Group+"="+g.Name)
	list, err := g.engine.API().ContainerList(ctx, client.ContainerListOptions{All: true, Filters: filters})
	if err != nil {
		return nil, err
	}
	for _, listed := range list.Items {
		if listed.Labels[label.Group] == g.Name { // in case the engine ignores the filter
			if err := g.addMember(ctx, listed.ID); err != nil {
				return nil, err
			}
		}
	}
	return g.knownContainers(), nil
}

func (g *Group) addMember(ctx context.Context, id string) error {
	g.membersMu.Lock()
	defer g.membersMu.Unlock()
	if g.members[id] != nil {
		return nil
	}
	inspected, err := g.engine.API().ContainerInspect(ctx, id, client.ContainerInspectOptions{})
	if err != nil {
		return err
	}
	found := inspected.Container
	// Several containers may have one image, so messages give the name too.
	name := strings.TrimPrefix(strings.TrimPrefix(found.Name, "/"), g.Name+"-")
	member := &acquisition{engine: g.engine, run: g.run, test: g.test, container: &Container{
		ID: id, engine: g.engine, image: found.Config.Image + " for " + name, tty: found.Config.Tty, mounts: mountsOf(found.HostConfig),
		// The group's note stands for the container.
		owned: own(nil, func(ctx context.Context) error { return g.engine.RemoveContainer(ctx, id) }),
	}}
	g.members[id] = member
	return member.watchForCrash()
}

func (g *Group) knownContainers() (all []*Container) {
	g.membersMu.Lock()
	defer g.membersMu.Unlock()
	for member := range maps.Values(g.members) {
		all = append(all, member.container)
	}
	slices.SortFunc(all, func(a, b *Container) int { return cmp.Compare(a.image, b.image) })
	return all
}

// Serve implements docker.Group.Serve.
func (g *Group) Serve(ctx context.Context, c *Container, o Options) (*Service, error) {
	if !slices.Contains(g.knownContainers(), c) {
		return nil, fmt.Errorf("%s is not in the group", c.describe())
	}
	r, err := newRequest(Options{Image: "unused", Port: o.Port, Ports: o.Ports, ReadyTimeout: o.ReadyTimeout}, Resources{}, g.PublishIP)
	if err = errors.Join(err, c.disconnect(ctx)); err != nil {
		return nil, err
	}
	if o.Ready == nil && (len(r.ports) == 0 || r.ports[0].Proto() != network.TCP) {
		o.Ready = func(context.Context, *Service) error { return nil }
	}
	s := newService(c, r, o)
	found, err := c.Inspect(ctx)
	if err != nil {
		return nil, err
	}
	if s.inspected = &found; len(r.ports) == 0 && found.State.Status == container.StateExited && found.State.ExitCode == 0 {
		return s, s.connect(ctx)
	}
	// A restart policy may start the container again before the wait has seen it exit, and
	// its ports are then others.
	check := s.ready
	defer func() { s.ready = check }()
	if !found.HostConfig.RestartPolicy.IsNone() {
		s.ready = func(ctx context.Context, s *Service) error {
			err := check(ctx, s)
			if now, _ := c.Inspect(ctx); now.State != nil && (now.State.Restarting || now.State.StartedAt != found.State.StartedAt) {
				return async.Permanent(errors.New("it exited, and its restart policy starts it again"))
			}
			return err
		}
	}
	return s, s.await(ctx, c.watchRunningSoon(ctx))
}
