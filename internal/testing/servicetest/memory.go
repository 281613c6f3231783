package servicetest

import (
	"cmp"
	"encoding/json"
	"runtime"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
)

// processSlack is how many bytes this process's heap may grow by.
const processSlack = 1 << 20

func (s Subject) memoryStaysFlat(t *testing.T) {
	testsInARow := 40
	if soak {
		testsInARow = 2000
	}
	first := s.New(t)
	expect.NoError(t, first.Cleanup(t.Context()))
	// These are not subtests, because the testing package remembers each one's name.
	runTests := func(count int) (server, process int64, last string) {
		for range count {
			if got := spytest.Run(t, func(t testing.TB) {
				h := s.New(t)
				if last = h.Name; h.ContainerID != first.ContainerID {
					t.Errorf("the test got the server %.12s, and the first got %.12s", h.ContainerID, first.ContainerID)
				}
				s.wholeTest(t, h.URL, "value")
			}); got.Failed {
				t.Fatal(got.Log)
			}
		}
		runtime.GC()
		runtime.GC() // the second empties every sync.Pool
		var heap runtime.MemStats
		runtime.ReadMemStats(&heap)
		return serverMemory(t, first.ContainerID), int64(heap.HeapAlloc), last
	}
	warmServer, warmProcess, name := runTests(testsInARow / 4)
	server, process, _ := runTests(testsInARow - testsInARow/4)
	t.Logf("from test %d to test %d, the server went from %d to %d KiB, and this process's heap from %d to %d KiB",
		testsInARow/4, testsInARow, warmServer>>10, server>>10, warmProcess>>10, process>>10)
	if server > warmServer+cmp.Or(s.MemorySlack, 32<<20) || process > warmProcess+processSlack {
		t.Error("the memory has grown")
	}
	expect.Eventually(t, func() error { return unlisted(t, first, first.Name, name) })
}

// serverMemory returns what a container's processes and tmpfs folders take, less the file cache.
func serverMemory(t *testing.T, id string) int64 {
	reply, err := serverEngine(t).API().ContainerStats(t.Context(), id, client.ContainerStatsOptions{})
	expect.NoError(t, err)
	defer reply.Body.Close()
	var stats container.StatsResponse
	expect.NoError(t, json.NewDecoder(reply.Body).Decode(&stats))
	used := stats.MemoryStats.Stats["active_anon"] + stats.MemoryStats.Stats["inactive_anon"]
	if used == 0 {
		t.Fatalf("the engine reports no memory for %.12s: %+v", id, stats.MemoryStats)
	}
	return int64(used)
}
