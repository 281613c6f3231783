//go:build unix

package run_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

func TestDebrisAndForeignRecordsBlockNothingAndDeleteNothing(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	write := func(name, content string) string {
		path := filepath.Join(u.recordsDir(), name)
		expect.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		expect.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		return path
	}
	record := func(id, header string) {
		write(id+"/lock", "")
		write(id+"/run.json", header)
	}
	directoryNote := func(name string) string {
		data, err := json.Marshal(run.Note{Kind: run.Directory, Name: name, Endpoint: eng.Endpoint()})
		expect.NoError(t, err)
		return string(data)
	}
	precious := write("../precious/file", "")

	expect.NoError(t, os.MkdirAll(filepath.Join(u.recordsDir(), "0000000000000001"), 0o700))
	record("0000000000000002", `{"version":1,"id":"00000`)
	record("0000000000000003", `{"version":1,"id":"0000000000000003"}`)
	write("0000000000000003/0000000000000001.pending", `{"kind":"contai`)
	write("0000000000000003/0000000000000002.made", directoryNote(filepath.Dir(precious)))
	write("0000000000000003/0000000000000003.made", directoryNote("zukhruf-testing-0000000000000003-/../../../precious"))

	record("0000000000000004", `{"version":2,"id":"0000000000000004"}`)
	mustStay := []string{
		precious,
		write("0000000000000004/0000000000000001.made", directoryNote("x")),
		write("0000000000000005/somebody's", ""),
		write("notes.txt", ""),
	}
	if status, output := u.run(append(direct("TestOne"), "-test.v")); status != 0 || strings.Contains(output, "warning") {
		t.Errorf("the run ended with status %d", status)
	}
	u.wantNoWatchdog()
	for _, path := range mustStay {
		if _, err := os.Stat(path); err != nil {
			t.Error(err)
		}
	}
	if records := u.records(); len(records) != 3 {
		t.Errorf("the records left are %v, want only the three foreign ones", records)
	}
}

// The record here is spelled out, because every later release must reap it.
func TestARecordOfFormatOneIsReaped(t *testing.T) {
	t.Parallel()
	u, id := newUser(t), run.RandomID()
	name := "zukhruf-testing-" + id + "-0123456789abcdef"
	_, err := eng.API().VolumeCreate(t.Context(), client.VolumeCreateOptions{
		Name: name, Labels: map[string]string{"dev.zukhruf.testing.run": id, "dev.zukhruf.testing.format": "1"},
	})
	expect.NoError(t, err)
	dir := filepath.Join(u.recordsDir(), id)
	expect.NoError(t, os.MkdirAll(dir, 0o700))
	for file, content := range map[string]string{
		"lock":                  "",
		"run.json":              `{"version":1,"id":"` + id + `","started":"2027-01-01T00:00:00Z","project":"/p"}`,
		"00000000000000aa.made": `{"kind":"volume","name":"` + name + `","written":"2027-01-01T00:00:00Z","endpoint":{"host":"` + eng.Endpoint().Host + `"}}`,
	} {
		expect.NoError(t, os.WriteFile(filepath.Join(dir, file), []byte(content), 0o600))
	}
	u.run(direct("TestOne"))
	u.wantNoRecords()
	if things := labelled(t, eng.API(), "dev.zukhruf.testing.run="+id); len(things) > 0 {
		t.Errorf("the record's %q is left", things)
	}
}

func TestRecordsArePrivate(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.hold(direct("TestHold"))
	files, _ := filepath.Glob(u.recordsDir() + "/*/*")
	for _, path := range append(files, u.recordsDir(), u.records()[0]) {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is not private: %v, %v", path, info.Mode(), err)
		}
	}
}

func TestABadEnvironmentGivesOneClearMessage(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "file")
	expect.NoError(t, os.WriteFile(file, nil, 0o600))
	for variable, want := range map[string]string{
		"XDG_STATE_HOME=" + file:        "cannot write to the state folder " + file,
		run.IDVariable + "=abc":         "must be set together",
		"DOCKER_HOST=unix://" + file:    "Docker is required for container-backed tests: the engine at unix://" + file,
		"DOCKER_HOST=https://localhost": `"https://localhost" is not an engine's address`,
	} {
		u := newUser(t)
		status, output := u.run(direct("TestOne"), variable)
		if expect.Contains(t, output, want); status != 1 || strings.Count(output, "subject_test.go") != 1 {
			t.Errorf("%s: status %d, want 1 and one message", variable, status)
		}
		u.wantNoRecords()
	}
}
