package sqldb

import (
	"cmp"
	"context"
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

// existingBudget is how many bytes idle templates may take on an existing
// server.
const existingBudget = 4 << 30

// runWithoutEngine is the run id on existing servers, which need no record and
// no watchdog. The variable is read at init, before go test starts to record
// reads for its cache: a new id for each run would otherwise defeat the cache.
var runWithoutEngine = cmp.Or(os.Getenv(run.IDVariable), run.RandomID())

// sqlServer is a shared or existing server, as this process reaches it.
type sqlServer struct {
	dialect *Dialect
	driver  Driver
	admin   database.Handle // the administrator's login and address; it has no pool
	runID   string

	shared *server.Shared // nil for an existing server
	apart  bool
	// givenPassword says that the user chose the administrator's password. A
	// test's pool could then reconnect after its lease has ended, and the server
	// cannot show us that. So no database name is leased twice.
	givenPassword bool
}

func (s *sqlServer) existing() bool { return s.shared == nil }

// describe returns the server as package lease needs it.
func (s *sqlServer) describe(host lease.Host, budget int64) lease.Server {
	return lease.Server{
		Host: host, Connect: s.connect, Refused: s.dialect.Refused, Kind: s.dialect.Name, Run: s.runID,
		Existing: s.existing(), Apart: s.apart, Budget: budget, RenameOnReset: s.givenPassword,
	}
}

func loginOf(h *database.Handle) database.Login {
	return database.Login{Host: h.Host, Port: h.Port, User: h.User, Password: h.Password, Name: h.Name}
}

// sharedSource returns the source of the common server for these options or, if
// apart is not nil, of that prefix's server apart.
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
		o.Secrets = server.Merge(o.Secrets, map[string]string{s.dialect.PasswordVariable: NewPassword()})
	}
	o.Ready = s.readyOnce(s.ready(o.Ready, true), lost == nil)
	options := server.SharedOptions{
		Kind: s.dialect.Name, Container: o, Image: c.Inspected, Scripts: s.dialect.Scripts, Budget: c.Memory / 8,
		Options: s.givenOptions(), Reason: s.reason(apart != nil, lost),
	}
	if apart != nil {
		// A schema is applied again outside its scope, and then needs a server that does
		// not have its roles yet.
		schema := identify(apart)
		options.Apart, options.Schema, options.EndsWithRun = s.optionsID, schema.Key+schema.Command, schema.Scope >= lease.OneRun
	}
	shared, err := server.FindShared(ctx, s.owner, s.engine, options)
	if err != nil {
		return lease.Server{}, err
	}
	found := &sqlServer{dialect: s.dialect, driver: s.driver, runID: shared.Run.ID, shared: shared, apart: apart != nil, givenPassword: c.Password != ""}
	found.admin, err = s.adminHandle(shared.Service, o)
	found.admin.Name = cmp.Or(s.dialect.AdminDatabase, found.admin.Name)
	described := found.describe(shared, options.Budget)
	described.BlockHandover = shared.Run.BlockHandover
	return described, err
}

// givenOptions lists the options in which the server differs from the default
// one. It leaves out values that may be secret.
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
