package emulator_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

func TestCleanupEndsAServerEarlyAndMayBeRepeated(t *testing.T) {
	t.Parallel()
	d := start(t, emulator.Options{})
	d.must("GET /_ping", "")
	expect.NoError(t, d.Cleanup(t.Context()))
	expect.NoError(t, d.Cleanup(t.Context()))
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
	expect.NoError(t, json.NewDecoder(d.open(`GET /events?since=1&filters={"event":["exec_create"]}`)).Decode(&event))
	equal(t, event.Action, "exec_create: true ")
}

func TestAKilledTestLeavesNoSocketFolder(t *testing.T) {
	t.Parallel()
	child := childtest.Command(t, func(t *testing.T) {
		fmt.Println(emulator.Start(t, emulator.Options{}).Host)
		self, _ := os.FindProcess(os.Getpid())
		_ = self.Kill()
		select {}
	})
	host, _, _ := strings.Cut(childtest.Fails(t, child, "unix://"), "\n")
	dir := filepath.Dir(strings.TrimPrefix(host, "unix://"))
	expect.NoError(t, async.Timebox(t.Context(), func(context.Context) error {
		if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s is still there", dir)
		}
		return nil
	}, async.Options{Interval: 5 * time.Millisecond}))
}

func TestCloseNamesAProgramThatIsStillRunning(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	d := startWith(t, func(context.Context, *emulator.Process) int {
		<-release
		return 0
	})
	d.run("box", `"Cmd":["stuck","here"]`)
	id := d.inspect("box", "Id")
	equal(t, fmt.Sprint(d.Close()), `closing the docker emulator: programs ignore the end of their context and are still running: "stuck here" in container `+id[:12])
	close(release)
	expect.NoError(t, d.Close())
}
