package lockdir_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/sys/lockdir"
)

var layout = lockdir.Layout{Prefix: "ours-", LockFile: "lock"}

// create makes a folder that holds these files, and returns a function that ends its ownership.
func create(t *testing.T, dir string, files ...string) (release func()) {
	t.Helper()
	lock, err := layout.Create(dir)
	if err != nil {
		t.Fatal(err)
	}
	release = func() { _ = lock.Close() }
	t.Cleanup(release)
	for _, name := range files {
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return release
}

func TestOnlyOurFoldersThatLostAllTheirOwnersAreAbandoned(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	in := func(name string) string { return filepath.Join(root, name) }
	create(t, in("ours-live"), "file")
	create(t, in("ours-dead"), "file")()
	create(t, in("ours-not-locked-yet"))()
	create(t, in("theirs"), "file")()
	releaseFirst := create(t, in("ours-shared"), "file")
	defer layout.Share(in("ours-shared"))()
	releaseFirst()

	got, err := layout.List(root, layout.Abandoned)
	if want := []string{in("ours-dead")}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v and the error %v, want %v", got, err, want)
	}
}

func TestAClaimWaitsForNobodyAndCreatesNothing(t *testing.T) {
	t.Parallel()
	empty := t.TempDir()
	if _, err := layout.Claim(empty); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("with no lock file, got the error %v", err)
	}

	dir := filepath.Join(t.TempDir(), "ours-1")
	release := create(t, dir)
	if _, err := layout.Claim(dir); !errors.Is(err, lockdir.ErrInUse) {
		t.Errorf("with an owner, got the error %v", err)
	}
	release()
	lock, err := layout.Claim(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	if !layout.InUse(dir) {
		t.Error("a claimed folder is not in use")
	}
}
