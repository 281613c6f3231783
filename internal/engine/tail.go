package engine

import (
	"strings"
	"sync"
)

// How much of a container's output a failure shows.
const (
	// TailLines is the limit in lines.
	TailLines = 50
	tailBytes = 16 << 10
)

// Tail keeps the end of what is written to it.
type Tail struct {
	mu   sync.Mutex
	data []byte
}

func (b *Tail) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.data = append(b.data, p...); len(b.data) > 2*tailBytes {
		b.data = b.data[:copy(b.data, b.data[len(b.data)-tailBytes:])]
	}
	return len(p), nil
}

// String returns the [LastLines] of what was written.
func (b *Tail) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return LastLines(string(b.data))
}

// LastLines returns as much of the end of output as a failure shows.
func LastLines(output string) string {
	lines := strings.Split(strings.TrimRight(output[max(len(output)-tailBytes, 0):], "\n"), "\n")
	return strings.Join(lines[max(len(lines)-TailLines, 0):], "\n")
}
