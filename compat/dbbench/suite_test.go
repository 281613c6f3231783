//go:build engine

package dbbench_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zukhruf-testing/zukhruf/compat/dbbench/internal/suite"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/postgres"
)

const (
	suitePackages = 30
	// afterSuite lets the last package's reaper finish before anything else is measured.
	afterSuite = 1500 * time.Millisecond
)

// BenchmarkSuite runs a suite's packages as processes, as many at once as go
// test would, and leaves out compiling them. Cold counts the server's boot and
// the migration. testcontainers-go has no warm: each package starts a container,
// and restores its snapshot after each test.
func BenchmarkSuite(b *testing.B) {
	binaries := buildSuite(b)
	packages := func(b *testing.B, library string, given any, env ...string) {
		runPackages(b, filepath.Join(binaries, library+".test"), append(suiteEnv(b, given, 10), env...))
	}
	b.Run("zukhruf", func(b *testing.B) {
		coldAndWarm(b, func() func() {
			labels := unusedServer(b)
			return func() { packages(b, "zukhruf", labels) }
		})
	})
	b.Run("supervised", func(b *testing.B) {
		coldAndWarm(b, func() func() {
			labels := unusedServer(b)
			return func() {
				r, err := run.Begin()
				check(b, err)
				packages(b, "zukhruf", labels, run.IDVariable+"="+r.ID, run.DirVariable+"="+r.Dir)
				check(b, r.End())
			}
		})
	})
	b.Run("pgtestdb", func(b *testing.B) {
		coldAndWarm(b, func() func() {
			server := pgtestdbServer(b)
			return func() { packages(b, "pgtestdb", server) }
		})
	})
	b.Run("testcontainers", func(b *testing.B) {
		container := suite.Container{Image: postgres.DefaultImage, Labels: docker.Default(b).Defaults().Labels}
		for b.Loop() {
			packages(b, "testcontainers", container, "TESTCONTAINERS_RYUK_DISABLED=true") // the run's labels do its job
		}
	})
}

// BenchmarkProcess reports what a package costs beyond its tests, in CPU time of the whole
// machine, which must be Linux and otherwise idle. It takes that from packages of two sizes.
func BenchmarkProcess(b *testing.B) {
	const few, many = 5, 25
	binaries := buildSuite(b)
	measure := func(b *testing.B, library string, given any) {
		cpu := func(tests int) float64 {
			before := machineCPU(b)
			runPackages(b, filepath.Join(binaries, library+".test"), suiteEnv(b, given, tests))
			time.Sleep(afterSuite)
			return (machineCPU(b) - before).Seconds() * 1000 / suitePackages
		}
		cpu(1)
		var small, large float64
		for b.Loop() {
			small, large = small+cpu(few), large+cpu(many)
		}
		test := (large - small) / (many - few)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(test/float64(b.N), "test-cpu-ms")
		b.ReportMetric((small-few*test)/float64(b.N), "package-cpu-ms")
	}
	b.Run("zukhruf", func(b *testing.B) { measure(b, "zukhruf", unusedServer(b)) })
	b.Run("pgtestdb", func(b *testing.B) { measure(b, "pgtestdb", pgtestdbServer(b)) })
}

// machineCPU returns how long the machine's cores have been busy, in all.
func machineCPU(b *testing.B) time.Duration {
	const tick = 10 * time.Millisecond
	stat, err := os.ReadFile("/proc/stat")
	check(b, err)
	var user, nice, system, idle, ioWait, irq, softIRQ time.Duration
	_, err = fmt.Sscanf(string(stat), "cpu %d %d %d %d %d %d %d", &user, &nice, &system, &idle, &ioWait, &irq, &softIRQ)
	check(b, err)
	return (user + nice + system + irq + softIRQ) * tick
}

// buildSuite returns a folder with a test binary for each library.
func buildSuite(b *testing.B) (dir string) {
	dir = b.TempDir()
	if output, err := exec.Command("go", "test", "-c", "-tags=suite", "-o", dir+"/", "./internal/suite/...").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	return dir
}

// suiteEnv returns the environment of a package that is to run that many tests.
func suiteEnv(b *testing.B, given any, tests int) []string {
	text, err := json.Marshal(given)
	check(b, err)
	return append(os.Environ(), suite.Variable+"="+string(text), suite.TestsVariable+"="+strconv.Itoa(tests))
}

// coldAndWarm times setup with the suite that it returns, and then that suite again.
func coldAndWarm(b *testing.B, setup func() (suite func())) {
	var cold, warm time.Duration
	for b.Loop() {
		start := time.Now()
		suite := setup()
		suite()
		cold += time.Since(start)
		time.Sleep(afterSuite)
		start = time.Now()
		suite()
		warm += time.Since(start)
		time.Sleep(afterSuite)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(cold.Seconds()/float64(b.N), "cold-s")
	b.ReportMetric(warm.Seconds()/float64(b.N), "warm-s")
}

// unusedServer returns the labels of a shared server that is not there yet, and
// that goes when the benchmark ends.
func unusedServer(b *testing.B) map[string]string {
	labels := map[string]string{"suite": run.RandomID()}
	b.Cleanup(func() {
		test := &scope{TB: b}
		server := postgres.New(test, postgres.Options{Labels: labels}).ContainerID
		test.end()
		check(b, engine.Of(docker.Default(b)).RemoveContainer(context.WithoutCancel(b.Context()), server))
	})
	return labels
}

func runPackages(b *testing.B, binary string, env []string) {
	var all errgroup.Group
	all.SetLimit(runtime.GOMAXPROCS(0))
	for range suitePackages {
		all.Go(func() error {
			process := exec.Command(binary)
			process.Env = env
			if output, err := process.CombinedOutput(); err != nil {
				return fmt.Errorf("%s: %w\n%s", filepath.Base(binary), err, output)
			}
			return nil
		})
	}
	check(b, all.Wait())
}
