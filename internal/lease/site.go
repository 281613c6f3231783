package lease

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/acquire"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/handle"
	"github.com/zukhruf-testing/zukhruf/internal/state"
)

// site is a server's options on an engine, with the defaults filled in.
type site struct {
	*Dialect
	options Options
	engine  *engine.Engine
	// configuration identifies the options on any engine.
	configuration string
	// user and database are the options', or else the image's or the dialect's. describe sets them.
	user, database string
	// driver is the dialect's, or its TLS form. The readiness check sets it.
	driver handle.Driver
}

func (d *Dialect) site(t testing.TB, o Options) (*site, error) {
	t.Helper()
	given := o.Image
	o.Image = cmp.Or(o.Image, d.Image)
	if o.Image == "" {
		return nil, errors.New("Options.Image is required")
	}
	if _, set := o.Env[d.PasswordVariable]; set {
		return nil, fmt.Errorf("Options.Env sets %s: use Options.Password", d.PasswordVariable)
	}
	if o.Engine == nil {
		o.Engine = docker.Default(t)
	}
	s := &site{Dialect: d, options: o, engine: engine.Of(o.Engine)}
	if s.engine.Emulated() {
		return nil, fmt.Errorf("a database needs a real engine, and %s is the emulator", s.engine.Endpoint().Host)
	}
	var err error
	if d.PickImage != nil {
		s.options.Image, err = d.PickImage(t, o.Engine, given)
	}
	text := fmt.Sprintf("%q %q %q %q %q %q %q %q %d %v", s.Name, s.options.Image, o.User, o.Password, o.Database, o.Env, o.Labels, o.Settings, o.Memory, o.CPUs)
	s.configuration = fmt.Sprintf("%.16x", sha256.Sum256([]byte(text)))
	return s, err
}

// guard returns the guard of something on the site's engine.
func (s *site) guard(what string) state.Guard { return state.Guard(s.engine.Info().ID + " " + what) }

// describe returns the server's container, less its password and readiness check.
func (s *site) describe(ctx context.Context, t testing.TB, dedicated bool) (Config, docker.Options, error) {
	o := s.options
	c := Config{
		Image: o.Image, Dedicated: dedicated, User: o.User, Database: o.Database, Password: o.Password,
		Env: o.Env, Settings: o.Settings,
	}
	var limit int64
	limit, c.Memory = s.memory()
	var platformName string
	var platform *ocispec.Platform
	if s.Platform != nil {
		platformName = s.Platform(o.Image)
	}
	if system, architecture, ok := strings.Cut(platformName, "/"); ok {
		platform = &ocispec.Platform{OS: system, Architecture: architecture}
	}
	var err error
	c.Inspected, err = s.engine.EnsureImage(ctx, o.Image, platform, func(status func() string) func() { return acquire.Progress(t, status) })
	if err != nil {
		return c, docker.Options{}, s.engine.Explain(err)
	}
	var imageUser, imageDatabase string
	if s.ImageDefaults != nil {
		imageUser, imageDatabase = s.ImageDefaults(c)
	}
	c.User, c.Database = cmp.Or(c.User, imageUser, s.User), cmp.Or(c.Database, imageDatabase, s.Database)
	s.user, s.database = c.User, c.Database
	container, err := s.Container(c)
	if err != nil {
		return c, container, err
	}
	s.refuseBakedData(&container, c)
	shared, err := s.engine.SharedNetwork(ctx)
	container.Image, container.Platform = o.Image, platformName
	container.Memory, container.CPUs = limit, cmp.Or(o.CPUs, docker.Unlimited)
	container.Networks = []docker.Link{{Network: shared}}
	container.Env, container.Labels = merged(container.Env, o.Env), merged(container.Labels, o.Labels)
	return c, container, s.engine.Explain(err)
}

func merged(base, over map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, base)
	maps.Copy(all, over)
	return all
}

// memory returns the container's limit, and how much it can really use. The
// default is half of the engine's, in whole steps so that the fingerprint
// survives a reboot that finds a few pages more.
func (s *site) memory() (limit, usable int64) {
	const step = 512 << 20
	total := (s.engine.Info().MemTotal + step/2) / step * step
	switch given := s.options.Memory; {
	case given == docker.Unlimited:
		return given, max(total, step)
	case given != 0:
		return given, min(given, max(total, step))
	}
	usable = max(min(total/2, 16<<30), 1<<30, s.MinMemory)
	if info := s.engine.Info(); !info.MemoryLimit || info.CgroupDriver == "none" {
		return docker.Unlimited, usable
	}
	return usable, usable
}

// newPassword suits the rules of every image.
func newPassword() string { return "Zk1" + rand.Text() }

// adminLogin is how to reach a service that was given password.
func (s *site) adminLogin(service *docker.Service, password string) handle.Login {
	return handle.Login{
		Host: service.Host, Port: service.Port, User: s.user, Password: password,
		Name: cmp.Or(s.AdminDatabase, s.database),
	}
}

// address returns an administrator's handle on a service, with no pool.
// addrOf gives the host:port of one of the container's ports.
func (s *site) address(service *docker.Service, o docker.Options, addrOf func(port int) (string, error)) (database.Handle, error) {
	h := database.Handle{
		User: s.user, Password: service.Env[s.PasswordVariable], Name: s.database,
		Image: o.Image, ContainerID: service.ID,
		// Every engine resolves a container's short id on its networks.
		Inside: database.Address{Network: o.Networks[0].Network, Host: service.ID[:12], Port: o.Port},
	}
	published := map[int]int{}
	for _, port := range append(slices.Collect(maps.Values(s.Ports)), o.Port) {
		if published[port] != 0 {
			continue
		}
		addr, err := addrOf(port)
		if err != nil {
			return h, err
		}
		var digits string
		if h.Host, digits, err = net.SplitHostPort(addr); err != nil {
			return h, err
		}
		if published[port], err = strconv.Atoi(digits); err != nil {
			return h, err
		}
	}
	h.Port = published[o.Port]
	for name, port := range s.Ports {
		if h.Ports == nil {
			h.Ports = map[string]int{}
		}
		h.Ports[name] = published[port]
	}
	return h, nil
}
