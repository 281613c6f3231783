package service

import "sync"

// workGroup is a WaitGroup that work may try to join while it is being waited for.
type workGroup struct {
	mu      sync.Mutex
	running int
	idle    chan struct{} // made by close
}

// begin reports whether the work is counted, and must call end. It is not once
// the group has closed and drained.
func (g *workGroup) begin() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.idle != nil && g.running == 0 {
		return false
	}
	g.running++
	return true
}

func (g *workGroup) end() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.running--; g.running == 0 && g.idle != nil {
		close(g.idle)
	}
}

func (g *workGroup) close() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.idle = make(chan struct{})
	if g.running == 0 {
		close(g.idle)
	}
	return g.idle
}

func (g *workGroup) closed() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.idle != nil
}
