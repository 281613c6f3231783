//go:build engine

package lease_test

import (
	"context"
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

// ownRun makes a child process a run of its own, even under the supervisor.
var ownRun = []string{run.IDVariable + "=", run.DirVariable + "="}

func TestAPassingTestPrintsNothing(t *testing.T) {
	t.Parallel()
	child := childtest.Command(t, func(t *testing.T) {
		o := parentsFolders()
		docker.Default(t).Lease(t, o)
		o.Drop = dropByHTTP
		docker.Default(t).Lease(t, o)
	})
	o, env := privateFolders(t)
	mine := docker.Default(t).Lease(t, o)
	child.Env = append(append(child.Env, ownRun...), env)
	childtest.Silent(t, child)
	expect.NoError(t, hasParts(t, mine.Server, mine.Name))
}

func TestAKilledRunsPartsAreReaped(t *testing.T) {
	t.Parallel()
	child := childtest.Command(t, func(t *testing.T) {
		o := parentsFolders()
		whole, create := docker.Default(t).Lease(t, o), o.Create
		o.Create = func(ctx context.Context, half *docker.Lease) (string, error) {
			_, err := create(ctx, half)
			expect.NoError(t, err)
			t.Log("made", whole.Name, half.Name, "on", half.Server.ID)
			self, err := os.FindProcess(os.Getpid())
			expect.NoError(t, err)
			expect.NoError(t, self.Kill())
			select {}
		}
		docker.Default(t).Lease(t, o)
	}, "-test.v")
	o, env := privateFolders(t)
	mine := docker.Default(t).Lease(t, o)
	child.Env = append(append(child.Env, ownRun...), env)
	childtest.Fails(t, child, "on "+mine.Server.ID)
	expect.Eventually(t, func() error { return hasParts(t, mine.Server, mine.Name) })
}

func TestAFailedOrCrashedTestsPartIsKeptUntilPrune(t *testing.T) {
	child := childtest.Command(t, func(t *testing.T) {
		o := parentsFolders()
		o.Drop = dropByHTTP
		// lease ends its part in a cleanup of its own, as a handle with connections does.
		lease := func(t *testing.T) {
			l := docker.Default(t).Lease(t, o)
			t.Cleanup(func() { expect.NoError(t, l.Cleanup(context.Background())) })
		}
		t.Run("passes", lease)
		t.Run("fails", func(t *testing.T) { lease(t); t.Fail() })
		o.ConnectScript = `echo "client of $(cat "$PARTS/$1/index.html") with $2"`
		t.Run("crashes", func(t *testing.T) {
			lease(t)
			go panic("as a timeout does")
			select {}
		})
	}, "-test.v")
	o, env := privateFolders(t)
	mine := docker.Default(t).Lease(t, o)
	state, temporary := t.TempDir(), t.TempDir() // so that prune sees only the child's run
	t.Setenv("XDG_STATE_HOME", state)
	t.Setenv("TMPDIR", temporary)
	child.Env = append(append(child.Env, ownRun...), env, "XDG_STATE_HOME="+state, "TMPDIR="+temporary, "ZUKHRUF_TESTING_KEEP=failed")
	log := childtest.Fails(t, child, "zukhruf connect zukhruf")
	kept := regexp.MustCompile(`kept folder lease (\w+) at (http://\S+)`).FindAllStringSubmatch(log, -1)
	if len(kept) != 2 {
		t.Fatalf("want two kept parts:\n%s", log)
	}
	failed, crashed := kept[0][1], kept[1][1]
	expect.Eventually(t, func() error { // the run counts as live for a moment after the child has exited
		if said := zukhruf("prune", "-dry-run"); strings.Contains(said, "left live run") {
			return errors.New(said)
		}
		return nil
	})
	expect.Contains(t, zukhruf("prune", "-dry-run"), "kept lease "+failed, "kept lease "+crashed) // it waits for the reaper
	expect.NoError(t, hasParts(t, mine.Server, mine.Name, failed, crashed))
	expect.Contains(t, zukhruf("ps"), kept[0][2], kept[1][2], "kept: 2")
	if listed := zukhruf("ps"); !regexp.MustCompile(`(?m)^lease +` + failed).MatchString(listed) {
		t.Errorf("the kept part is not listed as a lease:\n%s", listed)
	}
	expect.Contains(t, zukhruf("connect", t.Name()+"/fails", "--", "-c", `echo "shell of $ZUKHRUF_NAME"`), "shell of "+failed)
	expect.Contains(t, zukhruf("connect", crashed, "--", "a flag"), "client of "+crashed+" with a flag")
	expect.Contains(t, zukhruf("prune"), "removed")
	expect.NoError(t, hasParts(t, mine.Server, mine.Name))
}
