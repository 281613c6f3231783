//go:build engine

package cli_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

// The labels, the listing and the notes are spelled out as commit 301844a wrote them.
// A server brings its own scripts, so BusyBox can stand in for the database.
func TestASharedServerAndAKeptDatabaseOfFormatOneAreListedAndPruned(t *testing.T) {
	keepIn(t)
	fixtures := docker.Default(t)
	fixtures.Run(t, docker.Options{Image: "busybox:latest", Command: []string{"true"}}) // pulls it
	e, id := engine.Of(fixtures), run.RandomID()
	made, err := e.API().ContainerCreate(t.Context(), client.ContainerCreateOptions{Config: &container.Config{
		Image: "busybox:latest", Cmd: []string{"sleep", "600"},
		Labels: map[string]string{
			"dev.zukhruf.testing.shared": "1", "dev.zukhruf.testing.format": "1", "dev.zukhruf.testing.config": id,
			"dev.zukhruf.testing.database.v1.dialect": "postgres",
			"dev.zukhruf.testing.database.v1.scripts": `{"reap":"touch /dropped","list":"[ -e /dropped ] || ` +
				`printf 'zukhruf1_154f1edd47e2ce79\\tkept\\t` + id + `\\t1798897859281975\\t7000000\\t0\\n'"}`,
		},
	}})
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, e.RemoveContainer(context.Background(), made.ID)) })
	_, err = e.API().ContainerStart(t.Context(), made.ID, client.ContainerStartOptions{})
	expect.NoError(t, err)

	dir := record(t, "", id, 1)
	where := fmt.Sprintf(`"written":"2027-01-01T00:00:00Z","endpoint":%s,"engineId":%q`, endpointJSON(t, e), e.Info().ID)
	for file, note := range map[string]string{
		"39f817edde19d644.kept": `{"kind":"database","name":"zukhruf1_154f1edd47e2ce79","test":"TestKept",` + where + `}`,
		"538e3f4f64f10a5a.swept": `{"kind":"databases","name":"` + made.ID + `",` + where +
			`,"reap":["sh","-c","true"],"prune":["sh","-c","touch /dropped"]}`,
	} {
		expect.NoError(t, os.WriteFile(filepath.Join(dir, file), []byte(note), 0o600))
	}
	wantRow := func(pattern string) {
		t.Helper()
		if listing := ps(); !regexp.MustCompile(pattern).MatchString(listing) {
			t.Errorf("ps has no row %s:\n%s", pattern, listing)
		}
	}
	wantRow(made.ID[:12] + `.* in use +7MB +kept: 1`)
	command(t, "prune", 0, "kept database zukhruf1_154f1edd47e2ce79 of TestKept")
	wantRow(made.ID[:12] + `.* idle +0B +nothing`)
}

// endpointJSON is not spelled out, since an engine reached over TLS has more than a host.
func endpointJSON(t *testing.T, e *engine.Engine) []byte {
	text, err := json.Marshal(e.Endpoint())
	expect.NoError(t, err)
	return text
}
