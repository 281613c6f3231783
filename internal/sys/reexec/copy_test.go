package reexec

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestACopyOfTheProgramReplacesOnlyOldCopies(t *testing.T) {
	dir := t.TempDir()
	stays := map[string]bool{"zukhruf-testing-program-v1-old.exe": false, "zukhruf-testing-program-v1-new.exe": true, "other.exe": true}
	for name := range stays {
		written := time.Now().Add(-time.Hour)
		if name == "zukhruf-testing-program-v1-new.exe" {
			written = time.Now()
		}
		path := filepath.Join(dir, name)
		if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Chtimes(path, written, written)); err != nil {
			t.Fatal(err)
		}
	}
	file, err := copyProgram(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	got, copyErr := os.ReadFile(file.Name())
	want, err := os.ReadFile(os.Args[0])
	if err := errors.Join(copyErr, err); err != nil || !bytes.Equal(got, want) {
		t.Errorf("the copy has %d bytes (%v), and the program %d", len(got), err, len(want))
	}
	for name, want := range stays {
		if _, err := os.Stat(filepath.Join(dir, name)); (err == nil) != want {
			t.Errorf("%s stays: got %v, want %v", name, err == nil, want)
		}
	}
}
