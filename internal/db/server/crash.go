package server

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/run/sharedserver"
	"github.com/zukhruf-testing/zukhruf/internal/sys/crash"
)

func init() { crash.Declare[serverInUse]() }

// serverInUse tells the crash reporter that this process uses a shared server.
// After a crash, the reporter shows the server's log for the databases that the
// process held. It reads those from the ledger, so a lease need not register
// itself.
type serverInUse struct {
	RunID, RunDir string
	Endpoint      engine.Endpoint
	ID, Noun      string
}

// showLogOnCrash registers the server with the crash reporter for the life of
// the process. Tests can pass without the reporter, so a failure to start it is
// ignored.
func showLogOnCrash(r *run.Run, e *engine.Engine, serverID, noun string) {
	_, _ = crash.Watch(crash.AnyTest, serverInUse{RunID: r.ID, RunDir: r.Dir, Endpoint: e.Endpoint(), ID: serverID, Noun: noun})
}

func (s serverInUse) Protect() func() { return run.Record{Dir: s.RunDir}.DelayReaping() }

func (s serverInUse) AfterCrash(ctx context.Context) (string, error) {
	e, err := engine.Open(ctx, s.Endpoint)
	if err != nil {
		return "", fmt.Errorf("reading the log of server %.12s: %w", s.ID, err)
	}
	servers, err := sharedserver.Servers(ctx, e)
	i := slices.IndexFunc(servers, func(server sharedserver.Server) bool { return server.ID == s.ID })
	if i < 0 {
		return "", err
	}
	databases, err := servers[i].Databases(ctx)
	var reports []string
	for _, d := range databases {
		// The reporter may already have marked the database as kept. One that is
		// still in use belongs to another process of the run.
		if d.Run == s.RunID && !d.InUse && (d.State == inventory.Leased || d.State == inventory.Kept) {
			if report := logReport(readLog(ctx, e, s.ID, d.Changed, ""), s.Noun, d.Name); report != "" {
				reports = append(reports, report)
			}
		}
	}
	return strings.Join(reports, "\n"), err
}
