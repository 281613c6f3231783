package sqlite_test

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/sqlite"
)

const write = "INSERT INTO notes VALUES ('written')"

func wantLocked(t *testing.T, path string) {
	t.Helper()
	if err := exec(open(t, path), write); err == nil || !strings.Contains(err.Error(), "SQLITE_BUSY") {
		t.Errorf("writing gave %v", err)
	}
}

func TestAWriteLockBlocksWritesButNotReadsUntilCleanup(t *testing.T) {
	t.Parallel()
	for _, o := range []sqlite.Options{notes, walNotes} {
		h := sqlite.New(t, o)
		lock := sqlite.WriteLock(t, h.Path, time.Hour)
		wantLocked(t, h.Path)
		want(t, h.DB, "SELECT count(*) FROM notes", "1")
		expect.NoError(t, lock.Cleanup(t.Context()), lock.Cleanup(t.Context()), exec(open(t, h.Path), write))
	}
}

func TestAWriteLockGoesOnTimeWhileTheCallerIsBlocked(t *testing.T) {
	t.Parallel()
	const duration = 200 * time.Millisecond
	h := sqlite.New(t, notes)
	start := time.Now()
	sqlite.WriteLock(t, h.Path, duration)
	if expect.NoError(t, exec(h.DB, write)); time.Since(start) < duration {
		t.Errorf("the write went through after %v", time.Since(start))
	}
}

func TestAWriteLockEndsWithAKilledParent(t *testing.T) {
	t.Parallel()
	parent := childtest.Command(t, func(t *testing.T) {
		sqlite.WriteLock(t, os.Getenv("LOCK_THIS"), time.Hour)
		fmt.Println("locked")
		time.Sleep(time.Hour)
	})
	h := sqlite.New(t, notes)
	parent.Env = append(parent.Env, "LOCK_THIS="+h.Path)
	output, err := parent.StdoutPipe()
	expect.NoError(t, err, parent.Start())
	_, err = bufio.NewReader(output).ReadString('\n')
	expect.NoError(t, err)
	wantLocked(t, h.Path)

	expect.NoError(t, parent.Process.Kill())
	_ = parent.Wait()
	expect.NoError(t, exec(h.DB, write))
}

func TestAWriteLockThatCannotBeHadSaysWhy(t *testing.T) {
	t.Parallel()
	text := filepath.Join(t.TempDir(), "notes.txt")
	expect.NoError(t, os.WriteFile(text, []byte(strings.Repeat("no database\n", 100)), 0o600))
	held := sqlite.New(t, notes).Path
	sqlite.WriteLock(t, held, time.Hour)
	for path, says := range map[string]string{text: "not a database", text + ".missing": "notes.txt.missing: ", held: "database is locked"} {
		spytest.Fails(t, func(t testing.TB) { sqlite.WriteLock(t, path, time.Hour) }, says)
	}
	spytest.Fails(t, func(t testing.TB) { sqlite.WriteLock(t, held, 0) }, "the duration is 0s")
}
