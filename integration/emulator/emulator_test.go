package emulator_test

import (
	"encoding/json"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/emulator"
)

func TestCleanupEndsAServerEarlyAndMayBeRepeated(t *testing.T) {
	t.Parallel()
	d := start(t, emulator.Options{})
	d.must("GET /_ping", "")
	check(t, d.Cleanup(t.Context()))
	check(t, d.Cleanup(t.Context()))
	equal(t, d.send("GET /_ping", "").status, 0)
	_, err := os.Stat(filepath.Dir(strings.TrimPrefix(d.Host, "unix://")))
	fails(t, err, fs.ErrNotExist)
}

func TestBeforeAndSinceTakeNoPrefixOfAnID(t *testing.T) {
	t.Parallel()
	d := start(t, emulator.Options{Images: scriptedImage})
	id := d.must("POST /containers/create", `{"Image":"app","Cmd":["x"]}`).text("Id")
	equal(t, d.send(`GET /containers/json?filters={"since":["`+id+`"]}`, "").status, http.StatusOK)
	equal(t, d.send(`GET /containers/json?filters={"since":["`+id[:12]+`"]}`, "").status, http.StatusNotFound)
}

func TestAnExecsEventHasASpaceAfterItsCommand(t *testing.T) {
	t.Parallel()
	d := startWith(t, emulator.Stock)
	d.run("box", "")
	d.must("POST /containers/box/exec", `{"Cmd":["true"]}`)
	var event struct{ Action string }
	check(t, json.NewDecoder(d.open(`GET /events?since=1&filters={"event":["exec_create"]}`)).Decode(&event))
	equal(t, event.Action, "exec_create: true ")
}
