package container

import (
	"io/fs"
	"net/netip"
	"testing"
	"testing/fstest"
)

// If this fails, a release would start a second copy of every shared server.
func TestTheFingerprintIsAStoredFormat(t *testing.T) {
	r, err := newRequest(Options{
		Image: "redis:8", Command: []string{"redis-server", ""}, Port: 6379, Ports: []string{"53/udp"}, Swappiness: new(0),
		Env: map[string]string{"B": "2", "A": "1"}, Secrets: map[string]string{"P": "random"}, Labels: map[string]string{"k": ""},
		Mounts: []Mount{{Source: "v", Target: "/v"}}, Networks: []Link{{Network: "n", Aliases: []string{"b", "a"}}},
		Files: []File{{Target: "/f", Content: []byte("x")}}, Platform: "linux/amd64",
	}, Resources{Memory: 1 << 30, CPUs: 1}, netip.MustParseAddr("127.0.0.1"))
	if err != nil {
		t.Fatal(err)
	}
	const want = "de3cf3974249ee8d54e7f7101bc858d9c79acad9df26131c50aa5895f90e48c0"
	if got, err := fingerprint(r); got != want || err != nil {
		t.Errorf("the fingerprint is %s (%v), want %s", got, err, want)
	}
}

func TestTheFingerprintOfATreeIsAStoredFormat(t *testing.T) {
	tree := fstest.MapFS{"a/b": {Data: []byte("x"), Mode: 0o700}, "empty": {Mode: fs.ModeDir}, "link": {Data: []byte("a"), Mode: fs.ModeSymlink}}
	r, err := newRequest(Options{Image: "redis:8", Files: []File{{Target: "/t", FS: tree}}}, Resources{}, netip.Addr{})
	if err != nil {
		t.Fatal(err)
	}
	const want = "75b4d8adb6afb63ca06eda8386060ee4b15463275a0fb51ac4c53f40c261b327"
	if got, err := fingerprint(r); got != want || err != nil {
		t.Errorf("the fingerprint is %s (%v), want %s", got, err, want)
	}
}
