package scratch

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

func filled(t *testing.T) *Dir {
	d, err := New()
	expect.NoError(t, err)
	expect.NoError(t, os.WriteFile(filepath.Join(d.Path, "data"), nil, 0o600))
	return d
}

func holdsOnly(root string, want ...string) error {
	entries, err := os.ReadDir(root)
	var got []string
	for _, entry := range entries {
		got = append(got, filepath.Join(root, entry.Name()))
	}
	if slices.Sort(want); !slices.Equal(got, want) {
		return fmt.Errorf("the folder holds %q, want %q", got, want)
	}
	return err
}

func TestOnlyKeptDirectoriesOutliveTheirProcess(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(){
		"killed":   func() { self, _ := os.FindProcess(os.Getpid()); _ = self.Kill(); select {} },
		"exited":   func() { os.Exit(1) },
		"panicked": func() { go panic("as a timeout does"); time.Sleep(time.Hour) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			child := childtest.Command(t, func(t *testing.T) {
				kept := filled(t)
				expect.NoError(t, kept.Keep(Database{}))
				filled(t)
				fmt.Println(kept.Path)
				end()
			})
			root := t.TempDir()
			child.Env = append(child.Env, "TMPDIR="+root, "TMP="+root)
			kept, _, _ := strings.Cut(childtest.Fails(t, child, root), "\n")
			expect.NoError(t, async.Timebox(t.Context(), func(context.Context) error { return holdsOnly(root, kept) }, async.Options{Interval: 5 * time.Millisecond}))
		})
	}
}

func TestASweepTakesOnlyWhatADeadOwnerLeft(t *testing.T) {
	child := childtest.Command(t, func(t *testing.T) {
		d := filled(t)
		fmt.Println(d.Path)
		time.Sleep(time.Hour)
		expect.NoError(t, d.Remove())
	})
	root := t.TempDir()
	plant := func(name string, files ...string) string {
		dir := filepath.Join(root, name)
		expect.NoError(t, os.Mkdir(dir, 0o700))
		for _, file := range files {
			expect.NoError(t, os.WriteFile(filepath.Join(dir, file), nil, 0o600))
		}
		return dir
	}
	child.Env = append(child.Env, "TMPDIR="+root, "TMP="+root)
	output, err := child.StdoutPipe()
	expect.NoError(t, err, child.Start())
	t.Cleanup(func() { _ = child.Wait() })
	alive, err := bufio.NewReader(output).ReadString('\n')
	expect.NoError(t, err)

	plant(prefix+"dead-1", layout.LockFile, "data")
	kept := plant(prefix+"dead-2", layout.LockFile, keptName, "data")
	spared := []string{
		strings.TrimSpace(alive),
		plant(prefix+"starting-1", layout.LockFile),
		plant(prefix+"foreign-1", "data", "more"),
		plant("zukhruf-testing-scratch-v2-dead-1", layout.LockFile, "data"),
		plant("other", layout.LockFile, "data"),
	}
	t.Setenv("TMPDIR", root)
	t.Setenv("TMP", root)
	own := filled(t)
	expect.NoError(t, holdsOnly(root, append([]string{own.Path, kept}, spared...)...))
	if prunable, err := Prunable(); err != nil || len(prunable) != 1 || prunable[0] != kept {
		t.Errorf("the prunable directories are %q (%v), want only %s", prunable, err, kept)
	}
	expect.NoError(t, own.Remove(), own.Remove(), holdsOnly(root, append(spared, kept)...))
}
