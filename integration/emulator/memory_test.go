package emulator_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

const mebibyte = 1 << 20

// startSmall starts an emulator with 4 MiB of memory and a running container, "box".
func startSmall(t *testing.T) *daemon {
	t.Helper()
	d := start(t, emulator.Options{
		Images:  map[string]emulator.Image{"app": {Program: emulator.Stock}},
		Service: service.Options{Limits: service.Limits{MaxMemoryBytes: 4 * mebibyte}},
	})
	d.run("box", `"Cmd":["server"]`)
	return d
}

func liveHeap() int {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// It measures the heap, so it does not run in parallel.
func TestHistoryLetsGoOfRemovedContainersFilesAndLogs(t *testing.T) {
	d := startSmall(t)
	big := file{"big", strings.Repeat("x", mebibyte)}
	before := liveHeap()
	for range 20 {
		d.runScript("job", "head -c 500000 /dev/zero | tee /written")
		equal(t, d.put("job", "/", big).status, http.StatusOK)
		d.must("POST /containers/job/wait", "")
		d.must("DELETE /containers/job", "")
	}
	if grown := liveHeap() - before; grown > 4*mebibyte {
		t.Errorf("the heap grew by %d bytes", grown)
	}
}

func TestAnArchiveThatDoesNotFitIsRefusedWhole(t *testing.T) {
	t.Parallel()
	d := startSmall(t)
	kept := file{"kept", strings.Repeat("x", 3*mebibyte)}
	d.upload("/tmp", kept) // it fits only if it is not in memory twice

	plain := pack(file{"small", "a"}, file{"big", strings.Repeat("x", 2*mebibyte)})
	var compressed strings.Builder
	w := gzip.NewWriter(&compressed)
	_, _ = io.WriteString(w, plain) // a builder takes all
	expect.NoError(t, w.Close())
	var deep []file
	for i := range 100 {
		deep = append(deep, file{fmt.Sprint(i, strings.Repeat("/d", 200)), ""})
	}
	for _, archive := range []string{plain, compressed.String(), pack(deep[:20]...)} {
		r := d.send("PUT /containers/box/archive?path=/tmp", archive)
		equal(t, r.status, http.StatusInsufficientStorage)
		equal(t, strings.Contains(r.message(), "memory limit of 4MiB"), true)
	}
	equal(t, d.put("box", "/tmp", deep...).status, http.StatusRequestEntityTooLarge)
	equal(t, d.exec("box", "ls", "/tmp"), "0 kept\n")
	equal(t, d.download("box", "/tmp/kept")[0] == kept, true)
}

func TestAScriptThatFillsTheMemoryIsToldAndCanCleanUp(t *testing.T) {
	t.Parallel()
	d := startSmall(t)
	if got := d.exec("box", "sh", "-c", "cat /dev/zero > /full"); !strings.HasPrefix(got, "1 ") || !strings.Contains(got, "no space left on device") {
		t.Errorf("got %q", got)
	}
	equal(t, d.exec("box", "sh", "-c", "mv /full /moved && rm /moved"), "0 ")
	equal(t, d.exec("box", "sh", "-c", "head -c 3000000 /dev/zero > /again"), "0 ")
}

func TestOutputBeyondTheLimitReachesItsClientAndTheLogKeepsItsEnd(t *testing.T) {
	t.Parallel()
	d := startSmall(t)
	equal(t, len(d.exec("box", "head", "-c", "6000000", "/dev/zero")), len("0 ")+6_000_000)
	d.runScript("loud", "head -c 6000000 /dev/zero; echo end")
	got := d.outcome("loud")
	equal(t, got[:2]+got[len(got)-4:], "0 end\n")
	equal(t, len(got) < mebibyte+10, true)
}

func TestAFullEmulatorStillStopsAndRemovesContainers(t *testing.T) {
	t.Parallel()
	d := startSmall(t)
	d.upload("/", file{"big", strings.Repeat("x", 7*mebibyte/2)})
	const create, body = "POST /containers/create", `{"Image":"app","Cmd":["x"]}`
	status := http.StatusCreated
	for n := 0; status == http.StatusCreated && n < 1000; n++ {
		status = d.send(create, body).status
	}
	equal(t, status, http.StatusInsufficientStorage)
	d.must("POST /containers/box/stop", "")
	d.must("DELETE /containers/box", "")
	d.must(create, body)
}
