//go:build engine

package dbbench_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// BenchmarkGoTest times go test -count=1 ./... on a module of many packages, with
// everything compiled and both servers warm. So it counts what a developer waits for
// at each run: linking each package, and its tests.
func BenchmarkGoTest(b *testing.B) {
	ours, theirs := suiteModule(b, "zukhruf"), suiteModule(b, "pgtestdb")
	labels, server := unusedServer(b), pgtestdbServer(b)
	goTest := func(b *testing.B, dir string, given any, tests int) time.Duration {
		command := exec.Command("go", "test", "-tags=suite", "-count=1", "./...")
		command.Dir, command.Env = dir, append(suiteEnv(b, given, tests), "GOWORK="+filepath.Join(dir, "go.work"))
		start := time.Now()
		if output, err := command.CombinedOutput(); err != nil {
			b.Fatalf("%v\n%s", err, output)
		}
		defer time.Sleep(afterSuite)
		return time.Since(start)
	}
	goTest(b, ours, labels, 1)
	goTest(b, theirs, server, 1)
	for _, tests := range []int{10, 100} {
		b.Run(fmt.Sprint("tests=", tests), func(b *testing.B) {
			var us, peer time.Duration
			for b.Loop() {
				us += goTest(b, ours, labels, tests)
				peer += goTest(b, theirs, server, tests)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(us.Seconds()/float64(b.N), "s")
			b.ReportMetric(peer.Seconds()/float64(b.N), "peer-s")
			b.ReportMetric(peer.Seconds()/us.Seconds(), "x-faster")
		})
	}
}

// suiteModule writes a module whose packages are copies of one library's package in
// internal/suite. Its workspace has this project's modules, with all.work's versions.
func suiteModule(b *testing.B, library string) (dir string) {
	dir = b.TempDir()
	root, err := filepath.Abs("../..")
	check(b, err)
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(root, name))
		check(b, err)
		return string(text)
	}
	write := func(name, text string) {
		path := filepath.Join(dir, name)
		check(b, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)))
	}
	write("go.mod", "module github.com/zukhruf-testing/zukhruf/compat/dbbench/generated\n\ngo 1.26.0\n")
	write("go.work", strings.ReplaceAll(read("all.work"), "\t.", "\t"+root+"/.")+"\nuse .\n")
	write("go.work.sum", read("all.work.sum"))
	source := read("compat/dbbench/internal/suite/" + library + "/package_test.go")
	for i := range suitePackages {
		write(fmt.Sprintf("p%d/package_test.go", i), source)
	}
	return dir
}
