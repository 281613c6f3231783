package sqldb

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/container"
	"github.com/zukhruf-testing/zukhruf/internal/db/server"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/sys/hostport"
	"github.com/zukhruf-testing/zukhruf/internal/sys/state"
)

// serverSpec is one acquisition's options on an engine, with the defaults filled in.
type serverSpec struct {
	dialect *Dialect
	options Options
	engine  *engine.Engine
	owner   fixture.Owner
	// pinnedImage is the image that the user asked for, or "".
	pinnedImage string
	// optionsID identifies the options on any engine.
	optionsID string
	// user and database come from the options, or else the image, or else the
	// dialect. describe sets them.
	user, database string
	// driver is the dialect's, or its TLS form. The readiness check sets it.
	driver Driver
}

func (d *Dialect) newSpec(ctx context.Context, owner fixture.Owner, o Options) (_ *serverSpec, err error) {
	given := o.Image
	o.Image = cmp.Or(o.Image, d.Image)
	if o.Image == "" {
		return nil, errors.New("Options.Image is required")
	}
	if _, set := o.Env[d.PasswordVariable]; set {
		return nil, fmt.Errorf("Options.Env sets %s: use Options.Password", d.PasswordVariable)
	}
	if o.Engine == nil && d.Local != nil {
		o.Engine, err = container.EngineForServers(ctx, owner)
	} else if o.Engine == nil {
		o.Engine, err = container.OpenEngine(ctx, owner, "")
	}
	if err != nil {
		return nil, err
	}
	s := &serverSpec{dialect: d, options: o, engine: o.Engine, owner: owner, pinnedImage: given}
	if s.engine.Emulated() {
		return nil, fmt.Errorf("a database needs a real engine, and %s is the emulator", s.engine.Endpoint().Host)
	}
	if d.PickImage != nil && !s.engine.Local() {
		s.options.Image, err = d.PickImage(ctx, owner, o.Engine, given)
	}
	text := fmt.Sprintf("%q %q %q %q %q %q %q %q %d %v", s.dialect.Name, s.options.Image, o.User, o.Password, o.Database, o.Env, o.Labels, o.Settings, o.Memory, o.CPUs)
	if s.engine.Local() { // the default image stands for any version, unless the user names it
		text += given
	}
	s.optionsID = fmt.Sprintf("%.16x", sha256.Sum256([]byte(text)))
	return s, err
}

// guard returns the [state.Guard] for what, on this engine.
func (s *serverSpec) guard(what string) state.Guard {
	return state.Guard(s.engine.Info().ID + " " + what)
}

// describe pulls the image if necessary, and returns the server's configuration
// and container options. The caller adds the password and the readiness check.
func (s *serverSpec) describe(ctx context.Context, dedicated bool) (Config, container.Options, error) {
	o := s.options
	c := Config{
		Image: o.Image, Dedicated: dedicated, User: o.User, Database: o.Database, Password: o.Password,
		Env: o.Env, Settings: o.Settings, Forwarded: s.engine.Kubernetes(),
	}
	var limit int64
	limit, c.Memory = s.memory()
	if s.engine.Local() {
		return s.describeLocal(ctx, c)
	}
	var platformName string
	if s.dialect.Platform != nil {
		platformName = s.dialect.Platform(o.Image)
	}
	platform, err := engine.Platform(platformName)
	if err != nil {
		return c, container.Options{}, err
	}
	c.Inspected, err = s.engine.EnsureImage(ctx, o.Image, platform, s.owner.Progress)
	if err != nil {
		return c, container.Options{}, s.engine.Explain(ctx, err)
	}
	c = s.withLogin(c)
	options, err := s.dialect.Container(c)
	if err == nil {
		err = s.shortenBoot(&options, c)
	}
	if err != nil {
		return c, options, err
	}
	s.refuseBakedData(&options, c)
	shared, err := s.engine.SharedNetwork(ctx)
	options.Image, options.Platform = o.Image, platformName
	options.Memory, options.CPUs = limit, cmp.Or(o.CPUs, container.Unlimited)
	options.Networks = []container.Link{{Network: shared}}
	options.Env, options.Labels = server.Merge(options.Env, o.Env), server.Merge(options.Labels, o.Labels)
	return c, options, s.engine.Explain(ctx, err)
}

// withLogin fills in the administrator and the database, in s too.
func (s *serverSpec) withLogin(c Config) Config {
	var imageUser, imageDatabase string
	if s.dialect.ImageDefaults != nil {
		imageUser, imageDatabase = s.dialect.ImageDefaults(c)
	}
	c.User, c.Database = cmp.Or(c.User, imageUser, s.dialect.User), cmp.Or(c.Database, imageDatabase, s.dialect.Database)
	s.user, s.database = c.User, c.Database
	return c
}

// memory returns the container's limit, and how much it can really use. The
// default is half of the engine's memory. That is rounded first, because the
// total can differ by a few pages after a reboot, which must not change the
// fingerprint.
func (s *serverSpec) memory() (limit, usable int64) {
	const step = 512 << 20
	total := (s.engine.Info().MemTotal + step/2) / step * step
	switch given := s.options.Memory; {
	case given == container.Unlimited:
		return given, max(total, step)
	case given != 0:
		return given, min(given, max(total, step))
	}
	usable = max(min(total/2, 16<<30), 1<<30, s.dialect.MinMemory)
	if cannotLimit := container.DefaultResources(s.engine).Memory == 0; cannotLimit {
		return container.Unlimited, usable
	}
	return usable, usable
}

// NewPassword returns a random password that meets every image's complexity
// rules.
func NewPassword() string { return "Zk1" + rand.Text() }

// adminLogin returns the administrator's login on a service.
func (s *serverSpec) adminLogin(service *container.Service, password string) database.Login {
	return database.Login{
		Host: service.Host, Port: service.Port, User: s.user, Password: password,
		Name: cmp.Or(s.dialect.AdminDatabase, s.database),
	}
}

// adminHandle returns an administrator's handle on a service, with no pool.
func (s *serverSpec) adminHandle(service *container.Service, o container.Options) (database.Handle, error) {
	h := database.Handle{
		User: s.user, Password: service.Env[s.dialect.PasswordVariable], Name: s.database,
		Image: o.Image, ContainerID: service.ID,
	}
	if !s.engine.Local() {
		h.Inside = database.Address{Network: o.Networks[0].Network, Host: s.engine.InsideHost(service.ID), Port: o.Port}
	}
	published := map[int]int{}
	for _, port := range append(slices.Collect(maps.Values(s.dialect.Ports)), o.Port) {
		if published[port] != 0 {
			continue
		}
		addr, err := service.AddrOf(strconv.Itoa(port))
		if err != nil {
			return h, err
		}
		if h.Host, published[port], err = hostport.Split(addr); err != nil {
			return h, err
		}
	}
	h.Port = published[o.Port]
	for name, port := range s.dialect.Ports {
		if h.Ports == nil {
			h.Ports = map[string]int{}
		}
		h.Ports[name] = published[port]
	}
	return h, nil
}
