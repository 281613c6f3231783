package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/db/datafolder"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/run/sharedserver"
)

// survey lists everything that ps shows and that prune may remove. As JSON it is the
// output of ps -json.
type survey struct {
	Engine   string          `json:"engine"`
	Servers  []*serverEntry  `json:"servers"`
	Existing []existingEntry `json:"existing,omitempty"`
	Runs     []*runEntry     `json:"runs"`
	Kept     []keptEntry     `json:"kept"`
	Caches   []cacheEntry    `json:"caches"`

	engine *engine.Engine
	// unlisted joins the errors of the servers whose databases could not be listed.
	// Any server fails so while it starts or stops, so the survey itself has not failed.
	unlisted error
}

type serverEntry struct {
	ID        string          `json:"id"`
	Image     string          `json:"image"`
	State     string          `json:"state"`
	Created   time.Time       `json:"created"`
	Project   string          `json:"project,omitempty"`
	Options   string          `json:"options,omitempty"`
	Reason    string          `json:"reason,omitempty"`
	Retired   bool            `json:"retired"` // it serves the tests that it has, and gets no new ones
	Idle      bool            `json:"idle"`
	Bytes     int64           `json:"bytes"` // of its databases
	Databases []databaseEntry `json:"databases"`
	// Unlisted is why its databases could not be listed, as while it starts or stops.
	Unlisted string `json:"unlisted,omitempty"`

	name   string              // the name by which tests ask for it, or did before it was retired
	busy   error               // why it is not idle
	server sharedserver.Server // zero unless it is a database server
}

type databaseEntry struct {
	Name  string          `json:"name"`
	State inventory.State `json:"state"`
	Run   string          `json:"run,omitempty"`
	Bytes int64           `json:"bytes"`
}

type runState string

const (
	live       runState = "live"
	dead       runState = "dead"
	unrecorded runState = "unrecorded" // another user's or machine's, or its record is lost
)

type runEntry struct {
	ID      string         `json:"id"`
	State   runState       `json:"state"`
	Since   time.Time      `json:"since"` // when it started; if it is unrecorded, its latest activity
	Project string         `json:"project,omitempty"`
	Owns    map[string]int `json:"owns"` // on this engine, by kind

	record        run.Record
	objects       []run.Object
	servers       map[string]sharedserver.Server // where it has databases
	keptDatabases []string                       // from the servers' ledgers, for a run that has no record
}

type cacheEntry struct {
	Volume  string    `json:"volume"`
	Image   string    `json:"image"`
	Created time.Time `json:"created"`

	folder *datafolder.Folder
}

// takeSurvey returns what it could find, and the errors that kept it from finding the
// rest. It lists shared servers only if servers is true, since that runs a command in
// each.
func takeSurvey(ctx context.Context, servers bool) (*survey, error) {
	s := &survey{Servers: []*serverEntry{}, Runs: []*runEntry{}, Kept: []keptEntry{}, Caches: []cacheEntry{}}
	runs := map[string]*runEntry{}
	var err error
	if s.engine, err = selectedEngine(ctx); err == nil {
		s.Engine = s.engine.Endpoint().Host
		err = errors.Join(s.addObjects(ctx, runs), s.addCaches(ctx))
		if servers {
			err = errors.Join(err, s.addServers(ctx, runs))
		}
	}
	// Records are read last. A run writes its record before it makes anything, so a run
	// that starts meanwhile is not taken for unrecorded.
	err = errors.Join(err, s.addRecords(runs), s.addKept())
	s.Runs = slices.AppendSeq(s.Runs, maps.Values(runs))
	slices.SortFunc(s.Runs, func(a, b *runEntry) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.ID, b.ID)) })
	return s, err
}

// noteActivity records that a run was active at a time, and returns its entry, which it
// adds if need be.
func noteActivity(runs map[string]*runEntry, id string, at time.Time) *runEntry {
	if runs[id] == nil {
		runs[id] = &runEntry{ID: id, State: unrecorded, Owns: map[string]int{}, servers: map[string]sharedserver.Server{}}
	}
	if at.After(runs[id].Since) {
		runs[id].Since = at
	}
	return runs[id]
}

func (s *survey) addObjects(ctx context.Context, runs map[string]*runEntry) error {
	objects, err := run.Objects(ctx, s.engine, "")
	for _, o := range objects {
		r := noteActivity(runs, o.Run, o.Created)
		r.Owns[string(o.Kind)]++
		r.objects = append(r.objects, o)
	}
	return err
}

func (s *survey) addServers(ctx context.Context, runs map[string]*runEntry) error {
	shared, err := s.engine.API().ContainerList(ctx, client.ContainerListOptions{All: true, Filters: client.Filters{}.Add("label", label.Shared+"=1")})
	if err != nil {
		return err
	}
	databaseServers, err := sharedserver.Servers(ctx, s.engine)
	if err != nil {
		return err
	}
	for _, c := range shared.Items {
		if c.Labels[label.Shared] != "1" || c.Labels[label.Config] == "" || label.Newer(c.Labels) || len(c.Names) == 0 {
			continue
		}
		entry := &serverEntry{
			ID: c.ID, Image: c.Image, State: string(c.State), Created: time.Unix(c.Created, 0),
			Project: c.Labels[label.Project], Options: c.Labels[label.Options], Reason: c.Labels[label.Reason],
			Idle: true, Databases: []databaseEntry{},
		}
		entry.name, entry.Retired = strings.CutSuffix(strings.TrimPrefix(c.Names[0], "/"), label.RetiredSuffix(c.ID))
		if i := slices.IndexFunc(databaseServers, func(d sharedserver.Server) bool { return d.ID == c.ID }); i >= 0 {
			entry.server = databaseServers[i]
		}
		s.Servers = append(s.Servers, entry)
	}
	var mu sync.Mutex
	s.unlisted = run.Each(s.Servers, func(entry *serverEntry) error {
		if entry.server.ID == "" {
			return s.askCluster(ctx, entry)
		}
		databases, err := entry.server.Databases(ctx)
		if err != nil {
			entry.Unlisted = err.Error()
		}
		entry.markBusy(cmp.Or(err, whyNeeded(databases)))
		mu.Lock()
		defer mu.Unlock()
		entry.addDatabases(databases, runs)
		return err
	})
	return nil
}

// askCluster marks a server from Reuse as busy if a job on any machine uses it. Only a cluster knows that.
func (s *survey) askCluster(ctx context.Context, entry *serverEntry) error {
	cluster := s.engine.Cluster()
	if cluster == nil {
		return nil
	}
	used, err := cluster.InUse(ctx, entry.ID)
	if errdefs.IsNotFound(err) {
		return nil
	} else if used {
		entry.markBusy(errors.New("tests are using it, or were a moment ago"))
	}
	entry.markBusy(err)
	return err
}

// markBusy records why the server is not idle, unless why is nil.
func (entry *serverEntry) markBusy(why error) {
	entry.busy = cmp.Or(entry.busy, why)
	entry.Idle = entry.busy == nil
}

// whyNeeded returns nil if a server with these databases is idle.
func whyNeeded(databases []inventory.Database) error {
	for _, d := range databases {
		if d.InUse {
			return errors.New("tests are using it")
		}
	}
	for _, d := range databases {
		if !inventory.Idle([]inventory.Database{d}) {
			return fmt.Errorf("it holds the %s %s %s; once run %s has ended, zukhruf prune removes that", d.State, kindOfDatabase(d.Name), d.Name, d.Run)
		}
	}
	return nil
}

func (entry *serverEntry) addDatabases(databases []inventory.Database, runs map[string]*runEntry) {
	for _, d := range databases {
		if d.State == inventory.Memo {
			continue
		}
		entry.Bytes += d.Bytes
		entry.Databases = append(entry.Databases, databaseEntry{d.Name, d.State, d.Run, d.Bytes})
		if d.Run == "" {
			continue
		}
		if d.InUse {
			d.Changed = time.Now()
		}
		r := noteActivity(runs, d.Run, d.Changed)
		kind := string(kindOfDatabase(d.Name))
		r.Owns[kind]++
		r.servers[entry.ID] = entry.server
		if d.State == inventory.Kept {
			r.keptDatabases = append(r.keptDatabases, "kept "+kind+" "+d.Name)
		}
	}
}

func (s *survey) addCaches(ctx context.Context) error {
	folders, err := datafolder.List(ctx, s.engine)
	for _, f := range folders {
		s.Caches = append(s.Caches, cacheEntry{f.Volume, f.Image, f.Created, f})
	}
	return err
}

func (s *survey) addRecords(runs map[string]*runEntry) error {
	records, err := run.Records()
	if err != nil {
		clear(runs) // otherwise they would all be taken for unrecorded
		for _, server := range s.Servers {
			server.markBusy(err)
		}
		return err
	}
	used := map[string]error{} // by the name of a shared server
	for _, record := range records {
		r := noteActivity(runs, record.ID, time.Time{})
		r.State, r.Since, r.Project, r.record = dead, record.Started, record.Project, record
		if record.Alive() {
			r.State = live
		}
		notes, notesErr := record.Notes()
		err = errors.Join(err, notesErr)
		for _, n := range notes {
			switch {
			case n.Stage == run.Kept:
				s.Kept = append(s.Kept, keptByRun(n, record.ID))
			case n.Kind == run.Shared && r.State == live && s.engine != nil && n.IsOn(s.engine):
				used[n.Name] = fmt.Errorf("tests are using it (run %s, in %s)", record.ID, record.Project)
			}
		}
	}
	for _, server := range s.Servers {
		server.markBusy(cmp.Or(used[server.name], err))
	}
	// A run whose record was written by a later release is not unrecorded, so leave it out.
	maps.DeleteFunc(runs, func(id string, r *runEntry) bool { return r.State == unrecorded && run.Recorded(id) })
	return err
}
