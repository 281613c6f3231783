//go:build engine

package lease_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
)

func TestShellPassesTextAndLeavesTheLedgersShellAsItWas(t *testing.T) {
	t.Parallel()
	o, _ := privateFolders(t)
	l := docker.Default(t).Lease(t, o)
	text := "it's $HOME\n\n`id` \\n " + strings.Repeat("long", 20_000)
	for script, want := range map[string]string{
		`printf %s "$1"`:       text,
		`echo "$PARTS $#" >&2`: "parts 2",
		`cat; cd /; ledger=/`:  "",
	} {
		if got, err := l.Shell(t.Context(), script, text, ""); err != nil || got != want {
			t.Errorf("%s printed %.100q (%v), want %.100q", script, got, err, want)
		}
	}
	for script, want := range map[string]string{`echo why; exit 3`: "exit code 3: why", `if '`: "syntax error"} {
		if _, err := l.Shell(t.Context(), script); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", script, err, want)
		}
	}
	expect.NoError(t, l.Cleanup(t.Context()))
	expect.NoError(t, hasParts(t, l.Server))
}

func TestAnImageWithNoShellIsExplained(t *testing.T) {
	t.Parallel()
	e, name := engine.Of(docker.Default(t)), "zukhruf-no-shell:"+run.RandomID()
	emptyArchive := client.ImageImportSource{Source: bytes.NewReader(make([]byte, 1024)), SourceName: "-"}
	progress, err := e.API().ImageImport(t.Context(), emptyArchive, name, client.ImageImportOptions{})
	expect.NoError(t, err)
	_, err = io.Copy(io.Discard, progress)
	expect.NoError(t, errors.Join(err, progress.Close()))
	t.Cleanup(func() {
		_, err := e.API().ImageRemove(context.Background(), name, client.ImageRemoveOptions{Force: true})
		expect.NoError(t, err)
	})
	o := folders("")
	o.Server = docker.Options{Image: name, Port: 8080, Command: []string{"/server"}}
	spytest.Fails(t, func(t testing.TB) { docker.Default(t).Lease(t, o) }, "a shared folder server needs an image with sh")
}
