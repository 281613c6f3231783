package emulator_test

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"

	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

func TestStatsComeEachSecondOfTheClockUntilTheRemoval(t *testing.T) {
	t.Parallel()
	d := startWith(t, emulator.Stock).freeze()
	d.run("box", `"HostConfig":{"Memory":67108864}`)
	samples := json.NewDecoder(d.open("GET /containers/box/stats"))
	var first, second container.StatsResponse
	expect.NoError(t, samples.Decode(&first))
	equal(t, []uint64{first.MemoryStats.Limit, first.PidsStats.Current, uint64(len(first.Networks))}, []uint64{64 << 20, 1, 1})
	d.must("POST /__admin/clock", `{"advance":"1s"}`)
	expect.NoError(t, samples.Decode(&second))
	equal(t, second.Read.Sub(second.PreRead), time.Second)
	d.must("DELETE /containers/box?force=1", "")
	fails(t, samples.Decode(&second), io.EOF)
}

func TestTopListsTheMainProcessAndExecs(t *testing.T) {
	t.Parallel()
	d := startWith(t, emulator.Stock).freeze()
	d.runScript("box", "sleep 60")
	exec := "/exec/" + d.must("POST /containers/box/exec", `{"Cmd":["sleep","9"],"User":"nobody"}`).text("Id")
	equal(t, d.must("GET "+exec+"/json", "").text("Pid"), "0")
	d.must("POST "+exec+"/start", `{"Detach":true}`)
	equal(t, d.must("GET "+exec+"/json", "").text("Pid"), "2")
	expect.EventuallyTrue(t, "the shell's command in its place", func() bool {
		return d.must("GET /containers/box/top", "").text("Processes") == "[[root 1 0 0 03:33 ? 00:00:00 sleep 60] [nobody 2 0 0 03:33 ? 00:00:00 sleep 9]]"
	})
	equal(t, d.send("GET /containers/box/top?ps_args=-o+pid", "").status, http.StatusNotImplemented)
}

func TestChangesAreTheDifferenceFromTheImage(t *testing.T) {
	t.Parallel()
	d := startWith(t, emulator.Stock)
	d.run("box", "")
	equal(t, d.must("GET /containers/box/changes", "").text("*.Path"), "[]")
	equal(t, d.exec("box", "sh", "-c", "mkdir -p /tmp/a/b; rm -r /usr; echo x > /etc/hosts"), "0 ")
	changes := d.must("GET /containers/box/changes", "")
	equal(t, changes.text("*.Path")+changes.text("*.Kind"), "[/tmp /tmp/a /tmp/a/b /usr][0 1 1 2]")
}

func TestDetachKeysEndTheConnectionAndNotTheProcess(t *testing.T) {
	t.Parallel()
	d := startWith(t, emulator.Stock)
	d.run("box", `"Cmd":["cat"],"Tty":true,"OpenStdin":true,"StdinOnce":true`)
	id := d.must("POST /containers/box/exec", `{"Cmd":["cat"],"Tty":true,"AttachStdin":true,"AttachStdout":true}`).text("Id")
	for _, c := range []struct{ line, body, keys string }{
		{"POST /containers/box/attach?stream=1&stdin=1&stdout=1&detachKeys=ctrl-x", "", "\x18"},
		{"POST /exec/" + id + "/start", `{"Tty":true}`, "\x10\x11"},
	} {
		s, _ := d.upgrade(c.line, c.body, "typed\n")
		line, err := s.output.ReadString('\n')
		expect.NoError(t, err)
		_, err = io.WriteString(s, c.keys)
		expect.NoError(t, err)
		equal(t, line+s.rest(t), "typed\r\n")
	}
	equal(t, d.inspect("box", "State.Status")+d.must("GET /exec/"+id+"/json", "").text("Running"), "runningtrue")
	events := bufio.NewScanner(d.open(`GET /events?since=1&filters={"event":["detach","exec_detach"]}`))
	for _, want := range []string{"detach", "exec_detach"} {
		events.Scan()
		equal(t, reply{body: events.Text()}.text("Action"), want)
	}
}
