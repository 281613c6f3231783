package service

import "sync"

// workGroup counts running handlers and goroutines. Unlike with a
// sync.WaitGroup, new work may try to join while Close is waiting.
type workGroup struct {
	mu      sync.Mutex
	running int
	idle    chan struct{} // made by close
}

// begin counts one piece of work and returns true, and the caller must then
// call end. It returns false if the group is closed and all its work has ended.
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
