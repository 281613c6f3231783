//go:build engine

package compose_test

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/zukhruf-testing/zukhruf/compose"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

func TestTheDevelopersDataIsCopiedWhereverItIs(t *testing.T) {
	t.Parallel()
	image := docker.Default(t).Build(t, docker.BuildOptions{Context: fstest.MapFS{"Dockerfile": {Data: []byte("FROM busybox:latest\nVOLUME /data")}}})
	root := filepath.Dir(project(t, map[string]string{
		"beside/file": "developer ",
		"device/file": "developer ",
		"given/file":  "test ",
		"deploy/compose.yaml": `
services:
  db:
    image: $IMAGE
    command: sleep 600
    volumes: [../beside:/data/beside, device:/data/device, ../missing:/data/missing, "$GIVEN:/data/given"]
volumes:
  device: {driver: local, driver_opts: {type: none, o: bind, device: ../device}}
`}))
	s := compose.Up(t, compose.Options{
		Files: []string{filepath.Join(root, "deploy", "compose.yaml")},
		Env:   map[string]string{"IMAGE": image.Name, "GIVEN": filepath.Join(root, "given")},
	})
	expect.Equal(t, "what the service reads", shell(t, s, "db", "for dir in /data/*; do printf written >>$dir/file; done; cat /data/beside/file /data/device/file"),
		"developer writtendeveloper written")
	for folder, want := range map[string]string{"beside": "developer ", "device": "developer ", "given": "test written", "missing": ""} {
		got, _ := os.ReadFile(filepath.Join(root, folder, "file")) // empty if it is missing
		expect.Equal(t, "the file in "+folder, string(got), want)
	}
}

func TestADataFolderIsCopiedEvenIfItsImageDeclaresNoVolume(t *testing.T) {
	t.Parallel()
	path := project(t, map[string]string{
		"esdata/file": "developer ", "state/file": "developer ", "out/file": "test ",
		"app.conf":        "settings",
		"esdata/app.conf": "", // what the engine leaves at a mount point
		"compose.yaml": `
services:
  search:
    image: busybox:latest
    user: "4321"
    network_mode: none
    command: sleep 600
    volumes: [./esdata:/usr/share/search, ./app.conf:/usr/share/search/app.conf, ./state:/var/lib/search, ./out:/out]
`})
	dir := filepath.Dir(path)
	expect.NoError(t, os.Chmod(filepath.Join(dir, "out", "file"), 0o666), os.Chmod(filepath.Join(dir, "state", "file"), 0o600))
	s := compose.Up(t, compose.Options{Files: []string{path}})
	expect.Equal(t, "what the service reads", shell(t, s, "search", `set -e; touch /usr/share/search/new /var/lib/search/new
		for dir in /usr/share/search /var/lib/search /out; do printf written >>$dir/file; done; cat /usr/share/search/file; stat -c ' %a' /var/lib/search/file`),
		"developer written 600")
	for name, want := range map[string]string{"esdata/file": "developer ", "state/file": "developer ", "out/file": "test written", "app.conf": "settings"} {
		expect.Equal(t, name, string(expect.Value(os.ReadFile(filepath.Join(dir, name)))(t)), want)
	}
}
