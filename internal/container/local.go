package container

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/local"
)

// Local mirrors docker.Local, which documents its fields.
type Local struct {
	Search     local.Search
	AnyVersion bool
	Script     string
	Env        map[string]string
	Ports      []string
	StopSignal string // as in [local.Launch]
}

// FindProgram returns the installed program that stands in for image, or for any
// version if that is empty.
func FindProgram(ctx context.Context, search local.Search, image string) (local.Program, error) {
	program, err := search.Find(ctx, image)
	if err != nil && ctx.Err() == nil {
		err = engine.ExplainNoProgram(err)
	}
	return program, err
}

// Localize turns a container's options into those of a local server, if e is the
// local engine. Otherwise, or if that has been done, it returns them as they are.
// It must be called before the entrypoint is wrapped.
func Localize(ctx context.Context, e *engine.Engine, o Options) (Options, error) {
	if !e.Local() || local.HasLaunch(o.Labels) {
		return o, nil
	}
	l := o.Local
	if l == nil {
		return o, errors.New("it needs a container engine, because Options.Local does not say how to run it as a process")
	}
	if len(l.Search.Names) == 0 || l.Script == "" {
		return o, errors.New("Options.Local needs Programs and a Script")
	}
	image := o.Image
	if l.AnyVersion {
		image = ""
	}
	program, err := FindProgram(ctx, l.Search, image)
	if err != nil {
		return o, err
	}
	labels := local.Launch{Path: program.Folders, Env: l.Env, Port: o.Port, StopSignal: l.StopSignal}.Labels()
	all := map[string]string{}
	maps.Copy(all, o.Labels)
	maps.Copy(all, labels)
	return Options{
		Image:      fmt.Sprintf("local/%s:%s", strings.ToLower(l.Search.Names[0]), program.Version),
		Entrypoint: []string{"sh", "-c", l.Script, filepath.ToSlash(program.Path)}, Command: o.Command,
		Name: o.Name, Env: o.Env, Labels: all, Secrets: o.Secrets, Tmpfs: o.Tmpfs,
		Port: o.Port, Ports: slices.Concat(o.Ports, l.Ports), Started: o.Started, Ready: o.Ready, ReadyTimeout: o.ReadyTimeout,
	}, nil
}
