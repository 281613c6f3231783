package emulator

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// processTable has the processes whose programs have not returned, in all
// namespaces. The zero value is ready for use.
type processTable struct {
	mu      sync.Mutex
	running map[*Process]processEntry
}

type processEntry struct {
	containerID string
	args        []string
	returned    chan struct{}
}

// start runs fn in a goroutine, and lists p until it returns.
func (t *processTable) start(p *Process, fn func()) {
	entry := processEntry{p.run.containerID, slices.Clone(p.Args), make(chan struct{})}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.running == nil {
		t.running = map[*Process]processEntry{}
	}
	t.running[p] = entry
	go func() {
		defer func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			delete(t.running, p)
			close(entry.returned)
		}()
		fn()
	}()
}

func (t *processTable) entries() []processEntry {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Values(t.running))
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
		stuck = append(stuck, fmt.Sprintf("%q in container %s", strings.Join(entry.args, " "), shortID(entry.containerID)))
	}
	if len(stuck) == 0 {
		return nil
	}
	slices.Sort(stuck)
	return fmt.Errorf("closing the docker emulator: programs ignore the end of their context and are still running: %s", strings.Join(stuck, ", "))
}
