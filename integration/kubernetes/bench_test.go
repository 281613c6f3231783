//go:build kubernetes

package kubernetes_test

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/workload"
	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/schema"
)

// BenchmarkWarmTest times one whole Postgres test, on a running server of the selected engine.
func BenchmarkWarmTest(b *testing.B) {
	work := workload.Workload{Syntax: sqlscript.Postgres, Tables: 60, Rows: 20}
	o := postgres.Options{Schema: schema.SQL(work.Script())}
	test := func() {
		h := postgres.New(b, o)
		expect.NoError(b, work.Test(b.Context(), h.DB))
		expect.NoError(b, h.Cleanup(b.Context()))
	}
	for range 10 {
		test()
	}
	for b.Loop() {
		test()
	}
}

// BenchmarkAgainstDocker runs BenchmarkWarmTest in turn on the Docker engine, in a pod, and on the
// cluster from outside. Each iteration is one round of the three, and the figures are medians.
func BenchmarkAgainstDocker(b *testing.B) {
	self, n := expect.Value(os.Executable())(b), newNamespace(b)
	here := func(env ...string) func(...string) *exec.Cmd {
		return func(args ...string) *exec.Cmd {
			cmd := exec.Command(self, args...)
			cmd.Env = append(os.Environ(), env...)
			return cmd
		}
	}
	places := []struct {
		name    string
		command func(...string) *exec.Cmd
	}{{"docker", here(engine.ChoiceVariable + "=docker")}, {"pod", n.inPod(self)}, {"outside", here(n.env()...)}}
	took := map[string][]float64{}
	for b.Loop() {
		for _, place := range places {
			output, err := place.command("-test.run=^$", "-test.bench=^BenchmarkWarmTest$", "-test.benchtime=1s").CombinedOutput()
			figure := regexp.MustCompile(`(\d+) ns/op`).FindSubmatch(output)
			if err != nil || figure == nil {
				b.Fatalf("%s: %v\n%s", place.name, err, output)
			}
			took[place.name] = append(took[place.name], expect.Value(strconv.ParseFloat(string(figure[1]), 64))(b)/1e6)
		}
	}
	median := func(name string) float64 { return slices.Sorted(slices.Values(took[name]))[b.N/2] }
	b.ReportMetric(0, "ns/op")
	for name := range took {
		b.ReportMetric(median(name), name+"-ms")
	}
	b.ReportMetric(median("pod")/median("docker"), "pod/docker")
}
