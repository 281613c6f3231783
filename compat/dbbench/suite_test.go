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
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zukhruf-testing/zukhruf/compat/dbbench/internal/suite"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/postgres"
)

const suitePackages = 30

// BenchmarkSuite runs a suite's packages as processes, as many at once as go
// test would, and leaves out compiling them. Cold counts the server's boot and
// the migration. testcontainers-go has no warm: each package starts a container,
// and restores its snapshot after each test.
func BenchmarkSuite(b *testing.B) {
	binaries := b.TempDir()
	if output, err := exec.Command("go", "test", "-c", "-tags=suite", "-o", binaries+"/", "./internal/suite/...").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	packages := func(b *testing.B, library string, given any, env ...string) {
		text, err := json.Marshal(given)
		check(b, err)
		runPackages(b, filepath.Join(binaries, library+".test"), append(env, suite.Variable+"="+string(text)))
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

// coldAndWarm times setup with the suite that it returns, and then that suite again.
func coldAndWarm(b *testing.B, setup func() (suite func())) {
	var cold, warm time.Duration
	for b.Loop() {
		start := time.Now()
		suite := setup()
		suite()
		cold += time.Since(start)
		time.Sleep(settle)
		start = time.Now()
		suite()
		warm += time.Since(start)
		time.Sleep(settle)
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
			process.Env = append(os.Environ(), env...)
			if output, err := process.CombinedOutput(); err != nil {
				return fmt.Errorf("%s: %w\n%s", filepath.Base(binary), err, output)
			}
			return nil
		})
	}
	check(b, all.Wait())
}
