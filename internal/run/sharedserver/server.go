// Package sharedserver lists, trims and retires the shared database servers on an
// engine. It links no driver: a server's label says which scripts to run inside it.
package sharedserver

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
)

// The labels of a shared database server. They are a stored format, and a later
// version will use other names.
const (
	// dialectLabel holds the name of the dialect's package.
	dialectLabel = label.Prefix + "database.v1.dialect"
	// ScriptsLabel holds its [inventory.Scripts], as JSON.
	ScriptsLabel = label.Scripts
	// ApartLabel is on a server that one schema has to itself. It identifies the options
	// other than the schema.
	ApartLabel = label.Prefix + "database.v1.apart"
	// SchemaLabel identifies that schema.
	SchemaLabel = label.Prefix + "database.v1.schema"
	// budgetLabel holds how many bytes its idle templates may take.
	budgetLabel = label.Prefix + "database.v1.budget"
)

// Labels returns the labels by which [Servers] knows a dialect's server.
func Labels(dialect string, s inventory.Scripts, budget int64) map[string]string {
	scripts, _ := json.Marshal(s) // strings always encode
	return map[string]string{dialectLabel: dialect, ScriptsLabel: string(scripts), budgetLabel: strconv.FormatInt(budget, 10)}
}

// Server is a running shared database server.
type Server struct {
	ID      string // its container's
	Dialect string
	Apart   string // the value of ApartLabel
	Created time.Time

	engine  *engine.Engine
	scripts inventory.Scripts
	budget  int64
	retired bool
}

// serverOf reports false unless the labels are those of a shared database server of this version.
func serverOf(e *engine.Engine, id string, labels map[string]string) (Server, bool) {
	s := Server{ID: id, Dialect: labels[dialectLabel], Apart: labels[ApartLabel], engine: e}
	s.budget, _ = strconv.ParseInt(labels[budgetLabel], 10, 64) // a server without it has no Discard script either
	ours := labels[label.Shared] == "1" && !label.Newer(labels) && json.Unmarshal([]byte(labels[ScriptsLabel]), &s.scripts) == nil
	return s, ours
}

// Servers lists the engine's shared database servers, except those that a later version
// made.
func Servers(ctx context.Context, e *engine.Engine) ([]Server, error) {
	list, err := e.API().ContainerList(ctx, client.ContainerListOptions{Filters: client.Filters{}.Add("label", ScriptsLabel)})
	if err != nil {
		return nil, fmt.Errorf("listing shared database servers: %w", err)
	}
	var servers []Server
	for _, c := range list.Items {
		if s, ok := serverOf(e, c.ID, c.Labels); ok {
			s.Created, s.retired = time.Unix(c.Created, 0), strings.Contains(strings.Join(c.Names, " "), label.RetiredInfix)
			servers = append(servers, s)
		}
	}
	return servers, nil
}

// listTimeout keeps one stuck server from blocking a caller that asks every server.
const listTimeout = 20 * time.Second

// Databases lists the server's databases. One that has stopped has none.
func (s Server) Databases(ctx context.Context) ([]inventory.Database, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, listTimeout, fmt.Errorf("no answer in %v; if it is stuck, %s removes it", listTimeout, s.engine.StopCommand(s.ID)))
	defer cancel()
	out, err := OnServer(ctx, s.engine, s.ID, []string{"sh", "-c", s.scripts.List})
	if err != nil {
		return nil, fmt.Errorf("listing the databases of server %.12s: %w", s.ID, err)
	}
	return s.parse(out)
}

// databaseName matches the names that we give, which are safe to put into SQL.
var databaseName = regexp.MustCompile(`^\w+$`)

// parse reads the lines that the List or Reap script printed.
func (s Server) parse(out []byte) ([]inventory.Database, error) {
	var databases []inventory.Database
	for line := range strings.Lines(string(out)) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if len(fields) < 6 || !databaseName.MatchString(fields[0]) {
			return nil, fmt.Errorf("server %.12s listed %q, which is not a database", s.ID, line)
		}
		d := inventory.Database{Name: fields[0], State: inventory.State(fields[1]), Run: fields[2], Template: strings.Join(fields[6:], "")}
		var stamp int64
		if _, err := fmt.Sscan(strings.Join(fields[3:6], " "), &stamp, &d.Bytes, &d.InUse); err != nil {
			return nil, fmt.Errorf("server %.12s listed %q: %w", s.ID, line, err)
		}
		d.Changed = time.UnixMicro(stamp)
		databases = append(databases, d)
	}
	return databases, nil
}

// DropRun drops all of a run's databases on the server, the kept ones too. The
// caller knows that the run is dead.
func (s Server) DropRun(ctx context.Context, runID string) error {
	if runID == "" {
		return fmt.Errorf("no run was named for server %.12s", s.ID)
	}
	if _, err := OnServer(ctx, s.engine, s.ID, s.scripts.PruneCommand(runID)); err != nil {
		return fmt.Errorf("dropping the databases of run %s on server %.12s: %w", runID, s.ID, err)
	}
	return nil
}
