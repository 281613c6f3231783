//go:build engine

package servicebench

import (
	"io"
	"log"
	"testing"
	"time"

	"github.com/testcontainers/testcontainers-go"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
)

// subject is one service, as each side gives it to a test.
type subject struct {
	// ours and theirs return the URL for the test. theirs passes the options to its module.
	ours   func(testing.TB) string
	theirs func(testing.TB, ...testcontainers.ContainerCustomizer) string
	// test is the test's body: it connects with the usual client, writes, reads and disconnects.
	test func(t testing.TB, url string)
}

const (
	// oursInARow is long enough that the work done in the background is paid for.
	oursInARow = 200
	// spacedTests are run with a pause after each, in which the work in the background can end.
	spacedTests, pause = 20, 100 * time.Millisecond
	// peerTime is how long the peer goes on running tests. It runs at least one.
	peerTime = 3 * time.Second
)

// compare counts whole tests, one after another: acquire, the body, cleanup. It reports
// our time for each, the peer's, and the ratio. One test first starts our shared server.
// x-spaced is the ratio when our tests do not follow one another at once.
func compare(b *testing.B, s subject) {
	b.Setenv("TESTCONTAINERS_RYUK_DISABLED", "true") // the run's labels do its job
	options := []testcontainers.ContainerCustomizer{
		testcontainers.WithLabels(docker.Default(b).Defaults().Labels), testcontainers.WithLogger(log.New(io.Discard, "", 0)),
	}
	theirs := func(t testing.TB) string { return s.theirs(t, options...) }
	wholeTest := func(acquire func(testing.TB) string) time.Duration {
		start := time.Now()
		if got := spytest.Run(b, func(t testing.TB) { s.test(t, acquire(t)) }); got.Failed {
			b.Fatal(got.Log)
		}
		return time.Since(start)
	}
	var ourTime, spacedTime, theirTime time.Duration
	var ourTests, theirTests int
	for b.Loop() {
		wholeTest(s.ours)
		for range oursInARow {
			ourTime, ourTests = ourTime+wholeTest(s.ours), ourTests+1
		}
		for range spacedTests {
			time.Sleep(pause)
			spacedTime += wholeTest(s.ours)
		}
		for end := theirTime + peerTime; theirTime < end; {
			theirTime, theirTests = theirTime+wholeTest(theirs), theirTests+1
		}
	}
	ours, peer := ourTime.Seconds()/float64(ourTests), theirTime.Seconds()/float64(theirTests)
	b.ReportMetric(ours*1e9, "ns/op")
	b.ReportMetric(peer*1e3, "peer-ms")
	b.ReportMetric(peer/ours, "x-peer")
	b.ReportMetric(peer/(spacedTime.Seconds()/float64(spacedTests*b.N)), "x-spaced")
}

// must returns value, or else panics, which ends the benchmark.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantValue(t testing.TB, got string) {
	t.Helper()
	if got != "value" {
		t.Fatalf("read %q, want what was written", got)
	}
}
