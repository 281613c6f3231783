package emulator_test

import (
	"archive/tar"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

// file is a directory if its name ends in "/", and a link if its content begins with "->".
type file struct{ Name, Content string }

func pack(files ...file) string {
	var archive strings.Builder
	w := tar.NewWriter(&archive)
	for _, f := range files {
		h := &tar.Header{Name: f.Name, Mode: 0o640, Size: int64(len(f.Content))}
		if target, ok := strings.CutPrefix(f.Content, "->"); ok {
			h.Typeflag, h.Linkname, h.Size = tar.TypeSymlink, target, 0
		}
		_ = w.WriteHeader(h) // a builder takes all
		_, _ = io.WriteString(w, f.Content[:h.Size])
	}
	_ = w.Close()
	return archive.String()
}

func (d *daemon) put(name, dir string, files ...file) reply {
	d.t.Helper()
	return d.send("PUT /containers/"+name+"/archive?path="+dir, pack(files...))
}

// upload copies files into the container "box".
func (d *daemon) upload(dir string, files ...file) {
	d.t.Helper()
	d.must("PUT /containers/box/archive?path="+dir, pack(files...))
}

func (d *daemon) download(name, path string) (files []file) {
	d.t.Helper()
	for r := tar.NewReader(strings.NewReader(d.must("GET /containers/"+name+"/archive?path="+path, "").body)); ; {
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		expect.NoError(d.t, err)
		content, err := io.ReadAll(r)
		expect.NoError(d.t, err)
		if h.Linkname != "" {
			content = []byte("->" + h.Linkname)
		}
		files = append(files, file{h.Name, string(content)})
	}
}

func TestArchivesGoInAndComeOutUnderTheEnginesNames(t *testing.T) {
	t.Parallel()
	d := startWith(t, emulator.Stock)
	d.create("box", "")
	d.upload("/", file{"app/conf/a", "1"}, file{"app/link", "->conf"})
	for path, want := range map[string][]file{
		"/app":        {{"app/", ""}, {"app/conf/", ""}, {"app/conf/a", "1"}, {"app/link", "->conf"}},
		"app/conf/.":  {{"./", ""}, {"./a", "1"}},
		"/app/link":   {{"link", "->conf"}},
		"/app/link/":  {{"link/", ""}, {"link/a", "1"}},
		"/app/link/a": {{"a", "1"}},
	} {
		equal(t, d.download("box", path), want)
	}
	stat, err := base64.StdEncoding.DecodeString(d.must("HEAD /containers/box/archive?path=/app/link", "").header.Get("X-Docker-Container-Path-Stat"))
	expect.NoError(t, err)
	equal(t, reply{body: string(stat)}.text("linkTarget"), "/app/conf")
}

func TestARefusedArchiveChangesNothing(t *testing.T) {
	t.Parallel()
	d := startWith(t, emulator.Stock)
	d.create("box", `"HostConfig":{"Binds":["vol:/tmp/frozen:ro"]}`)
	d.create("sealed", `"HostConfig":{"ReadonlyRootfs":true}`)
	first := file{"first", "x"}
	for want, r := range map[string]reply{
		"400 mounted volume is marked read-only":                    d.put("box", "/tmp/frozen", first),
		"400 container rootfs is marked read-only":                  d.put("sealed", "/tmp", first),
		"400 extraction point is not a directory":                   d.put("box", "/etc/hostname", first),
		"404 Could not find the file /nope in container box":        d.put("box", "/nope", first),
		`400 invalid entry name "../up"`:                            d.put("box", "/tmp", first, file{"../up", ""}),
		"500 /tmp/frozen/x: read-only file system":                  d.put("box", "/tmp", first, file{"frozen/x", ""}),
		`500 /etc: cannot overwrite directory "/etc" with non-dire`: d.put("box", "/&noOverwriteDirNonDir=1", file{"tmp/first", ""}, file{"etc", ""}),
		"400 unexpected EOF":                                        d.send("PUT /containers/box/archive?path=/tmp", pack(first, first)[:1100]),
	} {
		if got := fmt.Sprint(r.status, " ", r.message()); !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	equal(t, d.download("box", "/tmp"), []file{{"tmp/", ""}, {"tmp/frozen/", ""}})
}

func TestVolumesAreSharedAndTmpfsLastsOneRun(t *testing.T) {
	t.Parallel()
	d := startWith(t, func(_ context.Context, p *emulator.Process) int {
		old, _ := p.ReadFile(p.Args[0] + "/dir/count")
		err := errors.Join(p.MkdirAll(p.Args[0]+"/dir", 0o755), p.WriteFile(p.Args[0]+"/dir/count", append(old, 'x'), 0o644))
		fmt.Fprintf(p.Stdout, "[%s %v]", old, errors.Is(err, syscall.EROFS))
		return 0
	})
	twice := func(name, members string) string {
		d.run(name, members)
		d.outcome(name)
		d.must("POST /containers/"+name+"/start", "")
		return d.outcome(name)
	}
	equal(t, twice("writer", `"Cmd":["/data"],"HostConfig":{"Binds":["shared:/data"]}`), "0 [ false][x false]")
	equal(t, twice("reader", `"Cmd":["/in"],"HostConfig":{"Mounts":[{"Type":"volume","Source":"shared","Target":"/in","ReadOnly":true}]}`), "0 [xx true][xx true]")
	equal(t, twice("borrower", `"Cmd":["/data"],"HostConfig":{"VolumesFrom":["writer"]}`), "0 [xx false][xxx false]")
	equal(t, twice("scratch", `"Cmd":["/scratch"],"HostConfig":{"Tmpfs":{"/scratch":""}}`), "0 [ false][ false]")
	d.create("part", `"HostConfig":{"Mounts":[{"Type":"volume","Source":"shared","Target":"/p","VolumeOptions":{"Subpath":"dir"}}]}`)
	equal(t, d.download("part", "/p"), []file{{"p/", ""}, {"p/count", "xxxx"}})
}

func TestAProgramListsAndRemovesFiles(t *testing.T) {
	t.Parallel()
	d := startWith(t, func(_ context.Context, p *emulator.Process) int {
		err := p.RemoveAll("gone")
		entries, listErr := p.ReadDir(".")
		_, statErr := p.Stat("gone/a")
		fmt.Fprint(p.Stdout, entries, err, listErr, errors.Is(statErr, os.ErrNotExist))
		return 0
	})
	d.create("box", `"WorkingDir":"/work"`)
	d.upload("/work", file{"gone/a", ""}, file{"kept/a", ""}, file{"kept.txt", ""})
	d.must("POST /containers/box/start", "")
	equal(t, d.outcome("box"), "0 [d kept/ - kept.txt] <nil> <nil> true")
}

func TestABindMountIsRecordedAndNeverRead(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	expect.NoError(t, os.WriteFile(filepath.Join(dir, "note"), []byte("the host's"), 0o600))
	d := startWith(t, emulator.Stock)
	source := "/" + strings.TrimPrefix(filepath.ToSlash(dir), "/")
	d.run("box", fmt.Sprintf(`"HostConfig":{"Mounts":[{"Type":"bind","Source":%q,"Target":"/host"}]}`, source))
	equal(t, d.inspect("box", "Mounts.*.Source"), "["+source+"]")
	equal(t, d.exec("box", "cat", "/host/note"), "1 cat: can't open '/host/note': The emulator does not read or write under a bind mount\n")
	for _, r := range []reply{
		d.send("GET /containers/box/archive?path=/host/note", ""), d.send("GET /containers/box/archive?path=/", ""),
		d.put("box", "/host", file{"new", ""}), d.put("box", "/", file{"host/new", ""}),
	} {
		equal(t, r.status, http.StatusNotImplemented)
	}
}

func TestAnEmptyNameIsNotTheWorkingDirectory(t *testing.T) {
	t.Parallel()
	d := startWith(t, func(_ context.Context, p *emulator.Process) int {
		_, statErr := p.Stat("")
		fmt.Fprintln(p.Stdout, p.WriteFile("kept", nil, 0o644), p.RemoveAll(""), errors.Is(statErr, fs.ErrNotExist))
		entries, err := p.ReadDir(".")
		fmt.Fprintln(p.Stdout, len(entries), err)
		return 0
	})
	d.run("box", `"WorkingDir":"/srv"`)
	equal(t, d.outcome("box"), "0 <nil> <nil> true\n1 <nil>\n")
}

func TestAContainerHasTheEnginesFilesInEtc(t *testing.T) {
	t.Parallel()
	d := startWith(t, emulator.Stock)
	d.run("box", `"Hostname":"web","User":"app","HostConfig":{"ExtraHosts":["db:10.1.2.3"],"Dns":["10.0.0.53"],"DnsSearch":["shop"]}`)
	d.upload("/tmp", file{"written", ""})
	const hosts = "0 127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n10.1.2.3\tdb\n172.17.0.2\tweb\n"
	equal(t, d.exec("box", "cat", "/etc/hosts"), hosts)
	equal(t, d.exec("box", "cat", "/etc/resolv.conf"), "0 nameserver 10.0.0.53\nsearch shop\n")
	equal(t, strings.HasSuffix(d.download("box", "/etc/passwd")[0].Content, "app:x:1000:1000:app:/:/bin/sh\n"), true)
	equal(t, len(d.download("box", "/etc")), 6)

	d.must("POST /networks/create", `{"Name":"back"}`)
	d.must("POST /networks/back/connect", `{"Container":"box"}`)
	equal(t, d.exec("box", "cat", "/etc/hosts"), hosts+"172.18.0.2\tweb\n")
	d.upload("/etc", file{"hosts", "own\n"})
	equal(t, d.exec("box", "cat", "/etc/hosts"), "0 own\n")
}
