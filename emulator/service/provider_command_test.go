package service_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
	"github.com/zukhruf-testing/zukhruf/emulator/service/servicetest"
)

// serve runs the command until the test ends, and returns its output.
func serve(t *testing.T, args ...string) (driver, wire) {
	d := driver{T: t}
	command := service.Command{Name: "notes", New: func(o service.Options) (_ *service.Runtime, err error) {
		d.rt, err = newNotes(o)
		return d.rt, err
	}}
	ctx, stop := context.WithCancel(context.Background())
	reader, writer := io.Pipe()
	code := make(chan int)
	go func() {
		exit := command.Run(ctx, append([]string{"serve"}, args...), writer, writer)
		writer.Close()
		code <- exit
	}()
	t.Cleanup(func() {
		stop()
		reader.Close()
		d.equal("the exit code", <-code, 0)
	})
	output := wire{driver: driver{T: t}, Reader: bufio.NewReader(reader)}
	d.equal("the first words", output.until(" on "), "notes emulator listening on ")
	return d, output
}

func TestServeListensOnLoopbackAndLogsRequests(t *testing.T) {
	t.Parallel()
	d, output := serve(t)
	address, err := net.ResolveTCPAddr("tcp", strings.TrimSpace(strings.TrimPrefix(output.until("\n"), "http://")))
	d.must(err)
	d.equal("the address", address.IP.String(), "127.0.0.1")
	output.until("/__admin/ui\n")
	d.dial(address, head("GET /notes%1b?secret", "X-Mockingbird-Namespace: other"))
	d.contains(output.until(" ns=other\n"), `404 GET "/notes\x1b" `)
}

func TestServeListensOnASocket(t *testing.T) {
	t.Parallel()
	path := driver{T: t}.socketPath()
	d, output := serve(t, "--socket", path, "--log-requests")
	d.equal("the address", output.until("\n"), "unix://"+path+"\n")
	d.dial(&net.UnixAddr{Net: "unix", Name: path}, head("GET /notes"))
	d.contains(output.until("\n"), `"operationId":"List"`)
}

func TestFlagsBeatVariablesAndTheBootDocument(t *testing.T) {
	file := filepath.Join(t.TempDir(), "controls.json")
	document := `{"seed":1,"clock":{"set":"2040-01-01","freeze":true},"latency":"1s","faults":[{"id":"boot","drop":true}],"namespaces":{"other":{"seed":9}}}`
	driver{T: t}.must(os.WriteFile(file, []byte(document), 0o600))
	t.Setenv("MOCKINGBIRD_ADMIN_CONTROLS", file)
	t.Setenv("MOCKINGBIRD_ADMIN_PREFIX", "/from/variable")
	t.Setenv("MOCKINGBIRD_SEED", "2")
	d, _ := serve(t, "--seed=3", "--clock", "2030-01-01", "--jitter", "5", "--virtual-time", "--fault", "flaky", "--log=off")
	got, health := d.rt.Settings(), d.do(servicetest.Request{Method: "GET", Path: "/from/variable/health"})
	d.equal("the settings",
		[]any{health.Status, got.Seed, got.Clock.Now, got.Latency.Delay, got.Latency.Jitter, got.VirtualTime, got.Faults[0].ID, got.Faults[1].ID},
		[]any{200, uint64(3), epoch, time.Second, 5 * time.Millisecond, true, "boot", "flaky"})
	other, err := d.rt.Namespace("other")
	d.must(err)
	d.equal("the other namespace's seed", other.Settings().Seed, uint64(9))
}

func TestFlagsSetTheLimits(t *testing.T) {
	t.Parallel()
	d, _ := serve(t, "--log=off", "--max-memory=3MiB", "--max-body=20", "--max-checkpoints=2", "--journal-size=3")
	d.statuses(5, create)
	d.want(413, servicetest.Request{Method: "POST", Path: "/notes", Body: strings.Repeat(" ", 21)})
	d.equal("the memory limit, checkpoints and journal entries",
		[]int{int(d.rt.Instance().MemoryLimit()), len(d.rt.Timeline().Checkpoints), len(d.rt.Requests(service.Filter{}))}, []int{3 << 20, 2, 3})

	d, _ = serve(t, "--log=off", "--journal-size=0")
	d.want(200, list)
	d.equal("the entries of a journal of size 0", len(d.rt.Requests(service.Filter{})), 0)
}

func TestTheExitCodeSaysWhatWentWrong(t *testing.T) {
	t.Parallel()
	d := drive(t, frozen)
	_, taken, _ := net.SplitHostPort(d.listen().String())
	for line, want := range map[string]struct {
		code int
		text string
	}{
		"--help": {0, "MOCKINGBIRD_ADMIN_KEY"}, "serve -h": {0, "-socket"},
		"": {2, "a command is needed"}, "run": {2, "unknown command"}, "serve --colour": {2, "colour"}, "serve extra": {2, "extra"},
		"serve --seed x": {2, "--seed"}, "serve --log loud": {2, "loud"}, "serve --socket /s --port 1": {2, "cannot go with"},
		`serve --admin-controls {"sede":1}`: {2, "sede"}, "serve --port 70000": {2, "out of range"},
		"serve --max-memory 1GB": {2, "KiB, MiB or GiB"}, "serve --max-body 0": {2, "above 0"}, "serve --max-upload 9999999999GiB": {2, "max-upload"},
		"serve --journal-size -1": {2, "negative"}, "serve --max-checkpoints 0": {2, "above 0"}, "serve --body-timeout 0": {2, "above 0"},
		"serve --admin-prefix /notes": {1, "collides"}, "serve --port " + taken: {1, taken},
	} {
		var output strings.Builder
		code := service.Command{Name: "notes", New: newNotes}.Run(t.Context(), strings.Fields(line), &output, &output)
		d.equal("the code for "+line, code, want.code)
		d.contains(output.String(), want.text)
	}
}
