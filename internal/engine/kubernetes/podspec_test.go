package kubernetes

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"

	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

// same is expect.Equal for values that hold slices or maps.
func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func draftOf(config container.Config, host container.HostConfig) *draft {
	return &draft{record: record{ID: randomID(), Networks: map[string][]string{}}, Config: &config, HostConfig: &host}
}

func addEntries(t *testing.T, d *draft, content string, headers ...tar.Header) {
	t.Helper()
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, header := range headers {
		if header.Typeflag == tar.TypeReg {
			header.Size = int64(len(content))
		}
		expect.NoError(t, w.WriteHeader(&header))
		expect.Value(w.Write([]byte(content[:header.Size])))(t)
	}
	expect.NoError(t, w.Close())
	expect.NoError(t, d.files.add("/", &archive))
}

func TestVariablesAndFilesAreOnlyInSecrets(t *testing.T) {
	t.Parallel()
	d := draftOf(container.Config{Env: []string{"PASSWORD=hunter2"}}, container.HostConfig{})
	addEntries(t, d, "swordfish", tar.Header{Name: "etc/key", Typeflag: tar.TypeReg})
	expect.NoError(t, d.files.seal())
	spec := expect.Value(d.build("image", "helper", nil))(t)
	if text := string(expect.Value(json.Marshal(spec))(t)) + d.encode(); strings.Contains(text, "hunter2") || strings.Contains(text, "swordfish") {
		t.Errorf("the pod holds a secret: %s", text)
	}
	from, stored := spec.Containers[0].Env[0].ValueFrom.SecretKeyRef, d.secrets()
	same(t, from.Name, stored[1].Metadata.Name)
	same(t, string(stored[1].Data[from.Key]), "hunter2")
	same(t, spec.Volumes[1].Secret.SecretName, stored[0].Metadata.Name)
}

func TestTheKubeletExpandsNothingInACommand(t *testing.T) {
	t.Parallel()
	d := draftOf(container.Config{Entrypoint: []string{""}, Cmd: []string{"echo", "$(HOME) $$"}}, container.HostConfig{})
	main := expect.Value(d.build("image", "helper", nil))(t).Containers[0]
	same(t, main.Command, []string{"echo", "$$(HOME) $$$$"})
	same(t, main.Args, nil)
}

func TestWhatAPodCannotDoIsRefusedByName(t *testing.T) {
	t.Parallel()
	for want, host := range map[string]container.HostConfig{
		"Sysctls":              {Sysctls: map[string]string{"a": "b"}},
		"PidsLimit":            {Resources: container.Resources{PidsLimit: new(int64(1))}},
		"mounting /src at /to": {Mounts: []mount.Mount{{Type: mount.TypeBind, Source: "/src", Target: "/to"}}},
		"network mode none":    {NetworkMode: "none"},
	} {
		expect.ErrorContains(t, checkRequest(new(container.Config), &host), want)
	}
	_, err := draftOf(container.Config{}, container.HostConfig{Tmpfs: map[string]string{"/t": "mode=1;id"}}).build("image", "helper", nil)
	expect.ErrorContains(t, err, "the tmpfs /t: the option mode=1;id")
}

func TestATmpfsNeedsAnInitContainerOnlyForItsModeOrOwner(t *testing.T) {
	t.Parallel()
	build := func(options string) podSpec {
		return expect.Value(draftOf(container.Config{}, container.HostConfig{Tmpfs: map[string]string{"/t": options}}).build("image", "helper", nil))(t)
	}
	plain := build("mode=1777,size=64m")
	same(t, *plain.Volumes[0].EmptyDir, emptyDir{Medium: "Memory", SizeLimit: "67108864"})
	same(t, len(plain.InitContainers), 0)
	same(t, build("mode=700,uid=5").InitContainers[0].Command[2], "chmod 700 /tmpfs-0\nchown 5 /tmpfs-0")
}

func TestARequestNeverExceedsItsLimit(t *testing.T) {
	t.Parallel()
	same(t, resourcesOf(6<<20, 1e7).Requests, map[string]string{"memory": "6291456", "cpu": "10m"})
	same(t, resourcesOf(1<<30, 1e9).Requests, map[string]string{"memory": "134217728", "cpu": "25m"})
	same(t, resourcesOf(0, 0), resources{Limits: map[string]string{}, Requests: map[string]string{"memory": "33554432", "cpu": "100m"}})
}

func TestOnlyNewFoldersAndFilesOutsideThemAreMounted(t *testing.T) {
	t.Parallel()
	d := draftOf(container.Config{}, container.HostConfig{})
	addEntries(t, d, "",
		tar.Header{Name: "etc/a", Typeflag: tar.TypeReg}, tar.Header{Name: "srv/new/", Typeflag: tar.TypeDir},
		tar.Header{Name: "srv/new/deep/b", Typeflag: tar.TypeReg}, tar.Header{Name: "srv/newer", Typeflag: tar.TypeReg},
		tar.Header{Name: "srv/new/link", Typeflag: tar.TypeSymlink, Linkname: "deep"})
	same(t, d.files.mountPoints(), []string{"/etc/a", "/srv/new", "/srv/newer"})
}
