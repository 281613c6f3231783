package emulator

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// processTable has the processes that have not returned, in all namespaces. The
// zero value is ready for use.
type processTable struct {
	mu      sync.Mutex
	running map[*processEntry]struct{}
}

// processEntry describes a process as it was started.
type processEntry struct {
	run           *containerRun
	pid, depth    int
	user, command string
	started       time.Time
	returned      chan struct{}
}

// add lists p until remove is called.
func (t *processTable) add(p *Process) (remove func()) {
	entry := &processEntry{p.run, p.pid, p.depth, p.User, strings.Join(p.Args, " "), p.started, make(chan struct{})}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.running == nil {
		t.running = map[*processEntry]struct{}{}
	}
	t.running[entry] = struct{}{}
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.running, entry)
		close(entry.returned)
	}
}

func (t *processTable) entries() []*processEntry {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Keys(t.running))
}

// wait returns when all programs have returned. After limit, it returns an
// error that names those that have not.
func (t *processTable) wait(limit time.Duration) error {
	deadline := time.Now().Add(limit)
	for _, entry := range t.entries() {
		select {
		case <-entry.returned:
		case <-time.After(time.Until(deadline)):
		}
	}
	var stuck []string
	for _, entry := range t.entries() {
		stuck = append(stuck, fmt.Sprintf("%q in container %s", entry.command, shortID(entry.run.containerID)))
	}
	if len(stuck) == 0 {
		return nil
	}
	slices.Sort(stuck)
	return fmt.Errorf("closing the docker emulator: programs ignore the end of their context and are still running: %s", strings.Join(stuck, ", "))
}
