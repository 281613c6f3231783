package sqldb

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/container"
	"github.com/zukhruf-testing/zukhruf/internal/db/server"
	"github.com/zukhruf-testing/zukhruf/internal/engine/local"
)

// Local says how a dialect's servers run as processes of this machine.
type Local struct {
	Search local.Search
	// Prefixes start the names of the variables that the image's entrypoint reads, and
	// Variables are those of them that a local server honours. The others are refused.
	Prefixes, Variables []string
	// Options is [Dialect.Container] for a program of this version. It sets the Script and
	// Env of the options' Local. The script takes the place of the image's entrypoint, so
	// it finds the password in the same variable, and initialises an empty data folder.
	Options func(Config, local.Version) (container.Options, error)
}

// WithImageEnv returns c as it would be for an image that sets only these variables.
func (c Config) WithImageEnv(variables ...string) Config {
	c.Inspected.Config = newOf(c.Inspected.Config)
	c.Inspected.Config.Env = variables
	return c
}

// newOf returns a new zero value of p's type, which saves importing the module that names it.
func newOf[T any](*T) *T { return new(T) }

// describeLocal is describe for the local engine.
func (s *serverSpec) describeLocal(ctx context.Context, c Config) (Config, container.Options, error) {
	d, given := s.dialect, s.options
	if d.Local == nil {
		return c, container.Options{}, fmt.Errorf("%s needs a container engine, and cannot run as a local process", d.Name)
	}
	program, err := container.FindProgram(ctx, d.Local.Search, s.pinnedImage)
	if err != nil {
		return c, container.Options{}, err
	}
	for _, name := range slices.Sorted(maps.Keys(given.Env)) {
		if slices.ContainsFunc(d.Local.Prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) && !slices.Contains(d.Local.Variables, name) {
			return c, container.Options{}, fmt.Errorf("Options.Env sets %s, which only the image's entrypoint reads, and the server is the local %s", name, program)
		}
	}
	c = s.withLogin(c)
	o, err := d.Local.Options(c, program.Version)
	if err != nil {
		return c, o, err
	}
	o.Image, o.Local.Search, o.Local.AnyVersion = s.pinnedImage, d.Local.Search, s.pinnedImage == ""
	o.Env, o.Labels = server.Merge(o.Env, given.Env), server.Merge(o.Labels, given.Labels)
	o, err = container.Localize(ctx, s.engine, o)
	// The program and its script decide what a data folder holds, as an image would.
	c = c.WithImageEnv()
	c.Inspected.ID = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, o.Image, o.Entrypoint)))
	return c, o, err
}
