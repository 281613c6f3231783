// Package server implements lease.Host, for a shared container and for an
// existing server. It also ties a lease to its test: when the test ends the
// lease is released, and after a failure the server's log is shown and the
// database may be kept.
package server

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	apicontainer "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/container"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/logtail"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/run/sharedserver"
)

const databaseNoun = "database"

// SharedOptions describes a shared server.
type SharedOptions struct {
	Kind      string // such as "postgres"
	Noun      string // what messages call a test's part of it; default "database"
	Container container.Options
	Image     image.InspectResponse // the engine's description of Container.Image
	Scripts   inventory.Scripts
	Budget    int64 // the bytes that its idle templates may take

	// Options lists the options that differ from the default server's, and Reason
	// says why the server was started. Both are only shown to people.
	Options, Reason string

	// Apart and Schema are set only for a server apart. Apart identifies all its
	// options except the schema, and Schema identifies the schema.
	Apart, Schema string
	// EndsWithRun says that no later run can use the server.
	EndsWithRun bool
}

// Shared is a shared server in a container. It is a lease.Host.
type Shared struct {
	*container.Service
	Engine *engine.Engine
	Run    *run.Run

	kind, noun     string
	image, imageID string
	scripts        inventory.Scripts
}

// FindShared returns the engine's server with these options, which it starts if
// there is none. The server's addresses last as long as the process.
func FindShared(ctx context.Context, owner fixture.Owner, e *engine.Engine, o SharedOptions) (*Shared, error) {
	r, err := run.Current()
	if err != nil {
		return nil, err
	}
	labels := sharedserver.Labels(o.Kind, o.Scripts, o.Budget)
	labels[label.Options], labels[label.Reason] = o.Options, o.Reason
	note := run.Server{Reap: o.Scripts.ReapCommand(r.ID), Prune: o.Scripts.PruneCommand(r.ID), HandsOver: o.Scripts.Discard != "" && !o.EndsWithRun}
	if o.Apart != "" {
		labels[sharedserver.ApartLabel], labels[sharedserver.SchemaLabel] = o.Apart, o.Schema
	}
	if o.EndsWithRun {
		labels[sharedserver.SchemaLabel] += ":" + r.ID
		note.Reap, note.Prune = o.Scripts.ThenStop(note.Reap), o.Scripts.ThenStop(note.Prune)
	}
	o.Container.ImageID = o.Image.ID
	o.Container.Labels = Merge(o.Container.Labels, labels)
	o.Container.Tmpfs = Merge(o.Container.Tmpfs, map[string]string{inventory.MarkerMount: "size=4k"})
	WrapEntrypoint(&o.Container, o.Image, o.Scripts.WatchIdleness()...)
	if e.Kubernetes() {
		WrapEntrypoint(&o.Container, o.Image, o.Scripts.DropAbandoned(o.EndsWithRun)...)
	}
	service, err := container.Reuse(ctx, owner, e, o.Container)
	if err == nil && e.Kubernetes() {
		err = showAlive(ctx, e, service.ID, r)
	}
	if err != nil {
		return nil, err
	}
	service.StayConnected()
	note.Container = service.ID
	if err := r.NoteServer(e, note); err != nil {
		return nil, err
	}
	noun := cmp.Or(o.Noun, databaseNoun)
	showLogOnCrash(r, e, service.ID, noun)
	return &Shared{Service: service, Engine: e, Run: r, kind: o.Kind, noun: noun, image: o.Container.Image, imageID: o.Image.ID, scripts: o.Scripts}, nil
}

// showAlive keeps a server on a cluster from dropping the run's databases while this process lives.
func showAlive(ctx context.Context, e *engine.Engine, id string, r *run.Run) error {
	if err := e.Cluster().Heartbeat(ctx, id, inventory.HeartbeatCommand(r.ID)); err != nil || !r.Joined() {
		return err
	}
	// A server that is stopping refuses the command, and the caller finds that out when it connects.
	if _, err := sharedserver.OnServer(ctx, e, id, inventory.ResumeCommand(r.ID)); err != nil && e.Running(ctx, id) {
		return fmt.Errorf("telling shared server %.12s that the run is alive: %w", id, err)
	}
	return nil
}

// Merge returns a new map with the entries of both maps. Where both have a key,
// over's value is used.
func Merge(base, over map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, base)
	maps.Copy(all, over)
	return all
}

// WrapEntrypoint puts wrapper in front of the container's entrypoint. The
// wrapper must end by running the arguments that follow it.
func WrapEntrypoint(o *container.Options, image image.InspectResponse, wrapper ...string) {
	// The engine ignores the image's command once the entrypoint is overridden, so
	// copy both.
	if o.Entrypoint == nil && image.Config != nil {
		if o.Entrypoint = image.Config.Entrypoint; len(o.Command) == 0 {
			o.Command = image.Config.Cmd
		}
	}
	for _, word := range o.Entrypoint {
		if word != "" { // options clear the image's entrypoint with an empty word
			wrapper = append(wrapper, word)
		}
	}
	o.Entrypoint = wrapper
}

// Retire implements lease.Host.
func (s *Shared) Retire(ctx context.Context) error { return sharedserver.Retire(ctx, s.Engine, s.ID) }

// Stopped implements lease.Host.
func (s *Shared) Stopped(ctx context.Context) bool { return !s.Engine.Running(ctx, s.ID) }

// Replaced reports whether the server's tag now names a different image.
func (s *Shared) Replaced(ctx context.Context) bool {
	image, err := s.Engine.API().ImageInspect(ctx, s.image)
	return err == nil && image.ID != s.imageID
}

// WatchExit implements lease.Host. A server's container is removed with its log
// when it exits, so the output is collected while it still runs.
func (s *Shared) WatchExit(ctx context.Context) error {
	exit := s.Engine.AwaitExit(ctx, s.ID, apicontainer.WaitConditionNotRunning)
	var output logtail.Buffer
	_ = s.Engine.CopyLogs(ctx, s.ID, false, client.ContainerLogsOptions{Follow: true, Tail: "20"}, &output, &output) // if this fails, the exit is reported without output
	code, err := exit()
	if err != nil {
		return nil
	}
	return fmt.Errorf("the shared %s server %.12s has stopped: %w", s.kind, s.ID, s.Engine.ExitError(ctx, s.ID, code, output.String()))
}
