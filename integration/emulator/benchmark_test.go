package emulator_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/moby/moby/api/pkg/stdcopy"

	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

// direct calls the handler with no connection, so that only its own work counts.
func direct(t testing.TB, h http.Handler, line, body string) {
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequest(method, path, strings.NewReader(body))
	expect.NoError(t, err)
	request.Header.Set("Content-Type", "application/json")
	recorder := httptest.NewRecorder()
	if h.ServeHTTP(recorder, request); recorder.Code > 299 {
		t.Fatalf("%s: %d %s", line, recorder.Code, recorder.Body)
	}
}

func newStock(t testing.TB) *emulator.Emulator {
	e, err := emulator.New(emulator.Options{Images: map[string]emulator.Image{"app": {Program: emulator.Stock}}})
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, e.Close()) })
	return e
}

const typicalCreate = `{"Image":"app","Env":["A=1"],"Labels":{"suite":"x"},"HostConfig":{"Memory":1073741824,"NanoCpus":1000000000}}`

// BenchmarkStart is Start, a first answer over the socket, and the cleanup.
func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		scope := &scoped{TB: b}
		_, err := io.Copy(io.Discard, start(scope, emulator.Options{}).open("GET /_ping"))
		expect.NoError(b, err)
		for i := range scope.cleanups {
			scope.cleanups[len(scope.cleanups)-1-i]()
		}
	}
}

type scoped struct {
	testing.TB
	cleanups []func()
}

func (s *scoped) Cleanup(f func()) { s.cleanups = append(s.cleanups, f) }

// BenchmarkCreate is a create and its checkpoint. The removal that keeps the
// number of containers steady is left out of create-ns/op.
func BenchmarkCreate(b *testing.B) {
	for _, existing := range []int{10, 10_000} {
		b.Run(fmt.Sprint(existing, "-containers"), func(b *testing.B) {
			e := newStock(b)
			for range existing {
				direct(b, e, "POST /containers/create", typicalCreate)
			}
			var creating time.Duration
			for b.Loop() {
				began := time.Now()
				direct(b, e, "POST /containers/create?name=next", typicalCreate)
				creating += time.Since(began)
				direct(b, e, "DELETE /containers/next", "")
			}
			b.ReportMetric(float64(creating.Nanoseconds())/float64(b.N), "create-ns/op")
		})
	}
}

func life(t testing.TB, h http.Handler) {
	direct(t, h, "POST /containers/create?name=box", typicalCreate)
	direct(t, h, "POST /containers/box/start", "")
	direct(t, h, "DELETE /containers/box?force=1&v=1", "")
}

// BenchmarkLife is the handler's own work for a create, a start and a forced removal.
func BenchmarkLife(b *testing.B) {
	e := newStock(b)
	b.ReportAllocs()
	for b.Loop() {
		life(b, e)
	}
}

// heapGrowth returns what the live heap gains over rounds, once the bounded
// history, journal and events are full.
func heapGrowth(t testing.TB, rounds int) (warm, growth int64) {
	e := newStock(t)
	heapAfter := func(rounds int) int64 {
		for range rounds {
			life(t, e)
			runtime.Gosched() // lets the killed program return
		}
		runtime.GC()
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	warm = heapAfter(1000)
	return warm, heapAfter(rounds) - warm
}

func BenchmarkMemoryOver100000Rounds(b *testing.B) {
	for b.Loop() {
		warm, growth := heapGrowth(b, 100_000)
		b.ReportMetric(float64(warm)/1e3, "kB-at-first")
		b.ReportMetric(float64(growth)/1e3, "kB-gained")
	}
}

// It is not parallel, because it measures the whole process.
func TestMemoryStaysFlatOverCreatesAndRemovals(t *testing.T) {
	const rounds = 5000
	if _, growth := heapGrowth(t, rounds); growth > 64*rounds {
		t.Errorf("the heap gained %d bytes in %d rounds", growth, rounds)
	}
}

// BenchmarkThroughput moves data over the socket. Equal rates at both sizes show linear time.
func BenchmarkThroughput(b *testing.B) {
	for _, size := range []int{10 << 20, 100 << 20} {
		line := []byte(strings.Repeat("x", 99) + "\n")
		block, archive := []byte(strings.Repeat(string(line), 320)), pack(file{"big", strings.Repeat("x", size)})
		drain := func(r io.Reader) error {
			n, err := stdcopy.StdCopy(io.Discard, io.Discard, bufio.NewReaderSize(r, 64<<10))
			if err == nil && n < int64(size) {
				err = fmt.Errorf("got %d bytes of %d", n, size)
			}
			return err
		}
		logs := func(d *daemon) error {
			d.must("POST /containers/box/start", "")
			return drain(d.open("GET /containers/box/logs?stdout=1&follow=1"))
		}
		for _, c := range []struct {
			name  string
			write []byte
			move  func(*daemon) error
		}{
			{"logs", block, logs},
			{"logs-by-line", line, logs},
			{"exec", block, func(d *daemon) error {
				d.run("idle", `"Cmd":["idle"]`)
				s, _ := d.upgrade("POST /exec/"+d.must("POST /containers/idle/exec", `{"Cmd":["app"],"AttachStdout":true}`).text("Id")+"/start", "{}", "")
				return drain(s.output)
			}},
			{"archive-in-and-out", nil, func(d *daemon) error {
				d.must("PUT /containers/box/archive?path=/tmp", archive)
				_, err := io.CopyN(io.Discard, d.open("GET /containers/box/archive?path=/tmp/big"), int64(size))
				return err
			}},
		} {
			b.Run(fmt.Sprint(c.name, "/", size>>20, "MiB"), func(b *testing.B) {
				d := startWith(b, func(ctx context.Context, p *emulator.Process) int {
					if p.Args[0] == "idle" {
						return emulator.Stock(ctx, p)
					}
					for n := 0; n < size; n += len(c.write) {
						_, _ = p.Stdout.Write(c.write)
					}
					return 0
				})
				b.SetBytes(int64(size))
				for b.Loop() {
					d.create("box", "")
					expect.NoError(b, c.move(d))
					expect.NoError(b, d.Reset())
				}
			})
		}
	}
}
