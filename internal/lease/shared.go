package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/moby/moby/api/types/network"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/label"
	"github.com/zukhruf-testing/zukhruf/internal/migration"
	"github.com/zukhruf-testing/zukhruf/internal/run"
)

// shared is the source of a site's common server, or of one of its servers apart.
type shared struct {
	*site
	plan *migration.Plan // the one that a server apart is for
}

func (s *shared) key() string {
	key := fmt.Sprintf("%p %s", s.engine, s.configuration)
	if s.plan != nil {
		key += s.plan.Key
	}
	return key
}

func (s *shared) find(ctx context.Context, t testing.TB, lost error) (*server, error) {
	t.Helper()
	r, err := run.Current()
	if err != nil {
		return nil, err
	}
	c, o, err := s.describe(ctx, t, false)
	if err != nil {
		return nil, err
	}
	if c.Password != "" {
		o.Env[s.PasswordVariable] = c.Password
	} else {
		o.Secrets = merged(o.Secrets, map[string]string{s.PasswordVariable: newPassword()})
	}
	o.Ready = s.ready(o.Ready, true)
	wrapEntrypoint(&o, c, s.Scripts.WatchIdleness()...)
	budget := c.Memory / 8
	maps.Copy(o.Labels, s.Scripts.Labels(s.Name, budget))
	o.Labels[label.Options], o.Labels[label.Reason] = s.givenOptions(), s.reason(lost)
	note := run.Server{Reap: s.Scripts.ReapCommand(r.ID), Prune: s.Scripts.PruneCommand(r.ID)}
	if plan := s.plan; plan != nil {
		o.Labels[inventory.ApartLabel], o.Labels[inventory.SchemaLabel] = s.configuration, plan.Key
		if plan.Scope != migration.AllRuns {
			// The next run will apply the schema again, and needs a server without its globals.
			o.Labels[inventory.SchemaLabel] += ":" + r.ID
			note.Reap, note.Prune = s.Scripts.ThenStop(note.Reap), s.Scripts.ThenStop(note.Prune)
		}
	}
	service := s.options.Engine.Reuse(t, o)
	note.Container = service.ID
	if err := r.NoteServer(s.engine, note); err != nil {
		return nil, err
	}
	showLogOnCrash(r, s.engine, service.ID)
	found := &server{dialect: s.Dialect, driver: s.driver, runID: r.ID, budget: budget, imageID: c.Inspected.ID, engine: s.engine, run: r, apart: s.plan != nil}
	found.givenPassword = c.Password != ""
	found.base, err = s.address(service, o, func(port int) (string, error) { return s.lastingAddr(ctx, service, port) })
	found.base.Name = cmp.Or(s.AdminDatabase, found.base.Name)
	// If it has just stopped, the lease will fail, and its next attempt will start another.
	if err != nil && !found.gone(ctx) {
		return nil, err
	}
	return found, nil
}

// givenOptions lists the options that tell the server from the default one. It
// leaves out the values that may be secret.
func (s *site) givenOptions() string {
	var given []string
	for _, option := range serverOptions(s.options) {
		if option.name != "Engine" && (option.name != "Image" || option.value != s.Image) {
			given = append(given, strings.TrimSuffix(option.name+"="+option.value, "="))
		}
	}
	return strings.Join(given, " ")
}

// reason says why a test would start this server. It is empty for the first default one.
func (s *shared) reason(lost error) string {
	spoiled, isSpoiled := errors.AsType[spoiledError](lost)
	switch {
	case isSpoiled:
		return "on the last one, " + spoiled.Error()
	case s.refused(lost):
		return "on the last one, a test changed the administrator's login"
	case s.plan != nil:
		return "the schema changes what belongs to the whole server, such as roles, so it needs one of its own"
	case lost != nil:
		return "the last one has stopped or was retired"
	case s.givenOptions() != "":
		return "no other server has the options " + s.givenOptions()
	}
	return ""
}

// lastingAddr returns an address that, unlike the service's own, outlives the
// test that acquired it.
func (s *site) lastingAddr(ctx context.Context, service *docker.Service, number int) (string, error) {
	port, err := network.ParsePort(strconv.Itoa(number))
	if err != nil {
		return "", err
	}
	found, err := service.Inspect(ctx)
	if err != nil {
		return "", err
	}
	bindings := found.NetworkSettings.Ports[port]
	if len(bindings) == 0 {
		return "", fmt.Errorf("the server no longer publishes port %s", port)
	}
	ipv4 := slices.IndexFunc(bindings, func(b network.PortBinding) bool { return !b.HostIP.Is6() })
	route, err := s.engine.Route(ctx, port, bindings[max(ipv4, 0)])
	if err != nil {
		return "", err
	}
	return route.Addr(), nil
}
