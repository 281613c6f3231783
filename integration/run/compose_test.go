//go:build unix && engine

package run_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/relaytest"
)

// composeFile writes a project with one of everything, and returns the variable that selects it.
func composeFile(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "compose.yaml")
	expect.NoError(t, os.WriteFile(path, []byte(`
services:
  web:
    build: {dockerfile_inline: "FROM busybox:latest"}
    command: sh -c 'echo said $$((6*7)); exec httpd -f'
    ports: ["80:80"]
    depends_on: [db]
  db:
    image: busybox:latest
    command: sleep 600
    volumes: [data:/data]
volumes: {data: {}}`), 0o644))
	return "COMPOSE_FILE=" + path
}

// stackOf lists what the run has, with any volume that has its name but no labels.
func stackOf(t *testing.T, id string) []string {
	things := slices.DeleteFunc(labelled(t, eng.API(), label.Run+"="+id), func(thing string) bool { return thing == "volume" })
	volumes, err := eng.API().VolumeList(t.Context(), client.VolumeListOptions{Filters: client.Filters{}.Add("name", id)})
	expect.NoError(t, err)
	images, err := eng.Images(t.Context(), client.ImageListOptions{All: true, Filters: client.Filters{}.Add("label", label.Run+"="+id)})
	expect.NoError(t, err)
	return slices.Concat(things, slices.Repeat([]string{"volume"}, len(volumes.Items)), slices.Repeat([]string{"image"}, len(images)))
}

func TestAStackIsReapedEvenIfACreateFinishesAfterTheKill(t *testing.T) {
	t.Parallel()
	for _, call := range []string{"/volumes/create", "/containers/create"} {
		t.Run(call, func(t *testing.T) {
			t.Parallel()
			var seen atomic.Bool
			held := make(chan func() int, 1)
			host := relaytest.Start(t, eng.API().Dialer(), func(w http.ResponseWriter, r *http.Request, engine http.Handler) {
				if !strings.HasSuffix(r.URL.Path, call) || seen.Swap(true) {
					engine.ServeHTTP(w, r)
					return
				}
				body, _ := io.ReadAll(r.Body)
				late := httptest.NewRequestWithContext(context.Background(), r.Method, r.URL.String(), bytes.NewReader(body))
				late.Header = r.Header
				held <- func() int {
					reply := httptest.NewRecorder()
					engine.ServeHTTP(reply, late)
					return reply.Code
				}
				<-r.Context().Done()
			})
			u := newUser(t, "DOCKER_HOST="+host, "DOCKER_TLS_VERIFY=", composeFile(t))
			p := u.prepare(direct("TestCompose")).start()
			exited := make(chan int, 1)
			go func() { exited <- p.wait() }()
			var finish func() int
			select {
			case finish = <-held:
			case <-exited:
				t.Fatal("the subject ended before that call")
			}
			id := filepath.Base(u.records()[0])
			gone := func() error {
				if things := stackOf(t, id); len(things) > 0 {
					return fmt.Errorf("the run left %q", things)
				}
				return nil
			}
			if gone() == nil {
				t.Error("the run has nothing to reap")
			}
			expect.NoError(t, p.Process.Kill())
			expect.Within(t, *within, gone)
			if status := finish(); status != http.StatusCreated {
				t.Errorf("the late create got status %d", status)
			}
			expect.Within(t, *within, gone)
			expect.Within(t, *within, func() error {
				_, commands := processes(t)
				for _, command := range commands {
					if strings.Contains(command, "--project-name=zukhruf-testing-"+id) {
						return errors.New("this lives on: " + command)
					}
				}
				return nil
			})
			for _, pid := range u.watchdogs() { // it would go on looking for a minute
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		})
	}
}

func TestAFailedTestsStackIsKeptUntilItIsPruned(t *testing.T) {
	t.Parallel()
	for _, ending := range []string{"fail", "crash"} {
		t.Run(ending, func(t *testing.T) {
			t.Parallel()
			u := newUser(t, composeFile(t))
			_, output := u.run(direct("TestCompose"), keepFailed, "SUBJECT_END="+ending)
			expect.Contains(t, output, "said 42", "kept group zukhruf-testing-")
			u.wantNoWatchdog()
			id := filepath.Base(u.records()[0])
			if got, want := stackOf(t, id), []string{"running container", "running container", "network", "volume", "image"}; !slices.Equal(got, want) {
				t.Errorf("the run has %q, want %q", got, want)
			}
			u.pruneAll()
			if things := stackOf(t, id); len(things) > 0 {
				t.Errorf("prune left %q", things)
			}
		})
	}
}
