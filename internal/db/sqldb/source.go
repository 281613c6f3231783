package sqldb

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/db/lease"
	"github.com/zukhruf-testing/zukhruf/internal/db/migration"
	"github.com/zukhruf-testing/zukhruf/internal/db/server"
	"github.com/zukhruf-testing/zukhruf/internal/run"
)

// existingBudget is the room that templates may take on an existing server.
const existingBudget = 4 << 30

// runWithoutEngine stands for the run on existing servers, which need no record
// and no watchdog. It is read before the test cache sees reads.
var runWithoutEngine = cmp.Or(os.Getenv(run.IDVariable), run.RandomID())

// sqlServer is a shared or existing server, as this process reaches it.
type sqlServer struct {
	dialect *Dialect
	driver  Driver
	admin   database.Handle // an administrator's, with no pool
	runID   string

	shared *server.Shared // nil for an existing server
	apart  bool
	// givenPassword says that the administrator's password is the user's. No server
	// shows that a pool with it is waiting to connect, so no name is leased twice.
	givenPassword bool
}

func (s *sqlServer) existing() bool { return s.shared == nil }

func (s *sqlServer) describe(host lease.Host, budget int64) lease.Server {
	return lease.Server{
		Host: host, Connect: s.connect, Refused: s.dialect.Refused, Kind: s.dialect.Name, Run: s.runID,
		Existing: s.existing(), Apart: s.apart, Budget: budget, RenameOnReset: s.givenPassword,
	}
}

func loginOf(h *database.Handle) database.Login {
	return database.Login{Host: h.Host, Port: h.Port, User: h.User, Password: h.Password, Name: h.Name}
}

// existingSource leads to the server at url.
func (d *Dialect) existingSource(url string) lease.Source {
	return lease.Source{Key: d.Name + " " + url, Find: func(ctx context.Context, _ error) (lease.Server, error) {
		login, driver, err := d.ParseURL(url)
		if err != nil {
			return lease.Server{}, fmt.Errorf("the existing server's URL: %w", err)
		}
		parameters, _ := driver.Render(database.Login{})
		if driver.TLS != nil {
			driver, _ = d.acceptedDriver(ctx, driver, login) // the lease reports any failure
		}
		s := &sqlServer{
			dialect: d, driver: driver, runID: runWithoutEngine, givenPassword: true,
			admin: database.Handle{Host: login.Host, Port: login.Port, User: login.User, Password: login.Password, Name: login.Name},
		}
		found := s.describe(server.Existing{}, existingBudget)
		// A parameter such as search_path changes what a schema makes. The number
		// changes when the same schema would be applied or stored differently.
		found.Variant = fmt.Sprintf("/2/%.6x", sha256.Sum256([]byte(parameters)))
		return found, nil
	}}
}

// sharedSource leads to the common server for these options or, if apart is not
// nil, to the server that this schema has to itself.
func (s *serverSpec) sharedSource(apart *migration.Plan) lease.Source {
	key := fmt.Sprintf("%p %s", s.engine, s.optionsID)
	if apart != nil {
		key += apart.Key
	}
	return lease.Source{Key: key, Find: func(ctx context.Context, lost error) (lease.Server, error) {
		return s.findShared(ctx, apart, lost)
	}}
}

func (s *serverSpec) findShared(ctx context.Context, apart *migration.Plan, lost error) (lease.Server, error) {
	c, o, err := s.describe(ctx, false)
	if err != nil {
		return lease.Server{}, err
	}
	if c.Password != "" {
		o.Env[s.dialect.PasswordVariable] = c.Password
	} else {
		o.Secrets = server.Merge(o.Secrets, map[string]string{s.dialect.PasswordVariable: newPassword()})
	}
	o.Ready = s.ready(o.Ready, true)
	options := server.SharedOptions{
		Kind: s.dialect.Name, Container: o, Image: c.Inspected, Scripts: s.dialect.Scripts, Budget: c.Memory / 8,
		Options: s.givenOptions(), Reason: s.reason(apart != nil, lost),
	}
	if apart != nil {
		// Code is applied again in the next run, which needs a server without its roles.
		options.Apart, options.Schema, options.EndsWithRun = s.optionsID, apart.Key, apart.Opaque()
	}
	shared, err := server.FindShared(ctx, s.owner, s.engine, options)
	if err != nil {
		return lease.Server{}, err
	}
	found := &sqlServer{dialect: s.dialect, driver: s.driver, runID: shared.Run.ID, shared: shared, apart: apart != nil, givenPassword: c.Password != ""}
	found.admin, err = s.adminHandle(shared.Service, o)
	found.admin.Name = cmp.Or(s.dialect.AdminDatabase, found.admin.Name)
	return found.describe(shared, options.Budget), err
}

// givenOptions lists the options that tell the server from the default one. It
// leaves out the values that may be secret.
func (s *serverSpec) givenOptions() string {
	var given []string
	for _, option := range serverOptions(s.options) {
		if option.name != "Engine" && (option.name != "Image" || option.value != s.dialect.Image) {
			given = append(given, strings.TrimSuffix(option.name+"="+option.value, "="))
		}
	}
	return strings.Join(given, " ")
}

// reason says why a test would start this server. It is empty for the first default one.
func (s *serverSpec) reason(apart bool, lost error) string {
	spoiled, isSpoiled := errors.AsType[lease.SpoiledError](lost)
	switch {
	case isSpoiled:
		return "on the last one, " + spoiled.Error()
	case s.dialect.refused(lost):
		return "on the last one, a test changed the administrator's login"
	case apart:
		return "the schema changes what belongs to the whole server, such as roles, so it needs one of its own"
	case lost != nil:
		return "the last one has stopped or was retired"
	case s.givenOptions() != "":
		return "no other server has the options " + s.givenOptions()
	}
	return ""
}
