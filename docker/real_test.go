//go:build engine

package docker_test

// What the emulator does not model: the host's files, memory limits and builds.

import (
	"bytes"
	"context"
	"maps"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/relaytest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
)

func TestAnyContainerUserCanUseADirectory(t *testing.T) {
	t.Parallel()
	d := eng.Directory(t)
	expect.NoError(t, d.Mkdir(t.Context(), "a/b"))
	expect.NoError(t, d.WriteFile(t.Context(), "a/in", []byte("given"), 0o644))
	o := probing("read /d/a/in + write /d/a/b/out made + write /d/top made")
	o.User, o.Mounts = "4321", []docker.Mount{{Source: d.Path, Target: "/d"}}
	expect.Equal(t, "the output", eng.Run(t, o), "given")
	expect.Equal(t, "the file", string(expect.Value(d.ReadFile(t.Context(), "a/b/out"))(t)), "made")
}

func TestAServerThatRunsOutOfMemorySaysSo(t *testing.T) {
	t.Parallel()
	o := shared(t)
	o.Command, o.Memory = []string{"flood", "500000000", "x"}, 32<<20
	for name, acquire := range map[string]func(testing.TB, docker.Options) *docker.Service{"Serve": eng.Serve, "Reuse": eng.Reuse} {
		// The message always names the option. It is certain only if the engine heard of the cause.
		for attempt := 1; ; attempt++ {
			log := spytest.Fails(t, func(t testing.TB) { acquire(t, o) }, "exited with code 137", "Options.Memory")
			if strings.Contains(log, "OOM-killed") {
				break
			} else if attempt == 5 {
				t.Fatalf("%s never says OOM-killed:\n%s", name, log)
			}
		}
	}
}

func TestACommandThatCannotStartIsNamedAndLeavesNothing(t *testing.T) {
	t.Parallel()
	o := shared(t)
	o.Entrypoint = []string{"/no-such-program"}
	spytest.Fails(t, func(t testing.TB) { eng.Serve(t, o) }, "/no-such-program")
	spytest.Fails(t, func(t testing.TB) { eng.Reuse(t, o) }, "/no-such-program")
	for _, c := range containersLike(t, o) {
		wantGone(t, c.ID)
	}
}

// The builds run one after the other, so that the run has no other's layers.
func TestClassicBuildsLeaveNoLayer(t *testing.T) {
	t.Setenv("DOCKER_BUILDKIT", "0")
	layers := func() int { // on the probe's image, since other packages build in the same run
		filters := client.Filters{}.Add("label", label.Run+"="+eng.Defaults().Labels[label.Run], "probe=1")
		return len(expect.Value(engine.Of(eng).Images(t.Context(), client.ImageListOptions{All: true, Filters: filters}))(t))
	}
	files := func(dockerfile string) fstest.MapFS {
		return fstest.MapFS{
			"Dockerfile":    {Data: []byte("ARG BASE\n" + dockerfile)},
			".dockerignore": {Data: []byte("*.secret\nlogs\n!logs/keep\n")},
			"page":          {Data: []byte("page ")},
			"a.secret":      {}, "logs/drop": {}, "logs/keep": {Data: []byte("kept ")},
		}
	}
	args := map[string]string{"BASE": image}

	t.Run("a build in stages", func(t *testing.T) {
		built := eng.Build(t, docker.BuildOptions{Args: args, Context: files(`
FROM $BASE AS first
RUN ["/probe", "write", "/other", "other"]
RUN ["/probe", "write", "/made", "made"]
FROM $BASE
COPY . /app/
COPY --from=first /made /app/
`)})
		o := docker.Options{Image: built.Name, Command: steps("read /app/page + read /app/logs/keep + read /app/made")[1:]}
		expect.Equal(t, "the output", eng.Run(t, o), "page kept made")
		for _, ignored := range []string{"a.secret", "logs/drop", ".zukhruf-testing.Dockerfile"} {
			o.Command = []string{"read", "/app/" + ignored}
			spytest.Fails(t, func(t testing.TB) { eng.Run(t, o) }, "no such file")
		}
		o.Port = 80
		spytest.Fails(t, func(t testing.TB) { eng.Reuse(t, o) }, "the image", "belongs to a run")
		expect.Equal(t, "having labelled layers", layers() > 0, true)
	})
	expect.Equal(t, "the layers left", layers(), 0)

	for want, dockerfile := range map[string]string{
		"step-failed":                "FROM $BASE\nCOPY page /\nRUN [\"/probe\", \"warn\", \"step-failed\", \"+\", \"exit\", \"3\"]",
		"stage-failed":               "FROM $BASE\nCOPY page /1\nCOPY page /2\nFROM $BASE\nCOPY page /3\nRUN [\"/probe\", \"warn\", \"stage-failed\", \"+\", \"exit\", \"3\"]",
		"RUN --mount needs BuildKit": "FROM $BASE\nRUN --mount=type=cache,target=/c true",
	} {
		spytest.Fails(t, func(t testing.TB) { eng.Build(t, docker.BuildOptions{Args: args, Context: files(dockerfile)}) }, want)
		expect.Equal(t, "the layers left", layers(), 0)
	}

	// The engine stops a build whose connection is closed, as it is at a test's deadline.
	cutOff := docker.At(t, relaytest.Start(t, api.Dialer(), func(w http.ResponseWriter, r *http.Request, engine http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/build") {
			w = &abortingWriter{ResponseWriter: w, at: "reached-the-step\\n"}
		}
		engine.ServeHTTP(w, r)
	}))
	const endless = "FROM $BASE\nCOPY page /1\nCOPY page /2\nFROM $BASE\nRUN [\"/probe\", \"say\", \"reached-the-step\", \"+\", \"idle\"]"
	spytest.Fails(t, func(t testing.TB) { cutOff.Build(t, docker.BuildOptions{Args: args, Context: files(endless)}) }, "image build")
	expect.Equal(t, "the layers left by a build that was cut off", layers(), 0)
	expect.Equal(t, "the notes that it left for the reaper", relaytest.ForgetNotes(t, engine.Of(cutOff).Endpoint().Host), 1)
}

// abortingWriter fails the write that has a text, which makes a relay hang up.
type abortingWriter struct {
	http.ResponseWriter
	at string
}

func (w *abortingWriter) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte(w.at)) {
		return 0, http.ErrAbortHandler
	}
	return w.ResponseWriter.Write(p)
}

func TestABuildHasTheModesOfItsContextAndTheCLIsProxies(t *testing.T) {
	useProxies(t, `{"default":{"httpProxy":"http://me:s3cret@a:1","noProxy":"db"}}`)
	dir := t.TempDir()
	expect.NoError(t, os.Mkdir(dir+"/private", 0o700))
	expect.NoError(t, os.WriteFile(dir+"/private/key", nil, 0o600))
	expect.NoError(t, os.WriteFile(dir+"/Dockerfile", []byte("FROM "+image+"\nCOPY . /app/"), 0o600))
	built := eng.Build(t, docker.BuildOptions{Context: os.DirFS(dir)})
	c := eng.Start(t, docker.Options{Image: built.Name, Command: []string{"idle"}})
	wantAttributes(t, c, map[string]string{"/app/private": "drwx------ 0:0", "/app/private/key": "-rw------- 0:0"})

	step := `RUN ["/probe", "getenv", "http_proxy", "+", "getenv", "NO_PROXY", "+", "exit", "1"]`
	o := docker.BuildOptions{Context: fstest.MapFS{"Dockerfile": {Data: []byte("FROM " + image + "\n" + step)}}, Args: map[string]string{"NO_PROXY": "mine"}}
	spytest.Fails(t, func(t testing.TB) { eng.Build(t, o) }, "s3cret@a:1", "mine")
}

func TestABuildRemovesItsOwnLayersAndNoOthers(t *testing.T) {
	descendants := func(ancestor string) (n int) {
		parents := map[string]string{}
		for _, i := range expect.Value(engine.Of(eng).Images(t.Context(), client.ImageListOptions{All: true}))(t) {
			parents[i.ID] = i.ParentID
		}
		for _, id := range parents {
			for ; id != ""; id = parents[id] {
				if id == ancestor {
					n++
					break
				}
			}
		}
		return n
	}
	// An image of the user's that has no tag, which the engine would prune as a parent.
	source := eng.Start(t, probing("exit 0"))
	expect.Value(source.Wait(t.Context()))(t)
	base := expect.Value(api.ContainerCommit(t.Context(), source.ID, client.ContainerCommitOptions{
		Config: &container.Config{
			Entrypoint: []string{}, Shell: []string{"/probe"}, Labels: map[string]string{"mine": "1"},
			Env: []string{"PATH=/"}, OnBuild: []string{"ENV A=1", "COPY page /"},
		},
	}))(t).ID
	t.Cleanup(func() { expect.NoError(t, engine.Of(eng).RemoveImage(context.Background(), base)) })

	// The two stages share one labelled copy of the base.
	files := fstest.MapFS{"Dockerfile": {Data: []byte("FROM " + base + "\nFROM " + base + " AS app\nENV B=2")}}
	spytest.Fails(t, func(t testing.TB) { eng.Build(t, docker.BuildOptions{Context: files}) }, "COPY failed")
	expect.Equal(t, "the layers left by a failed ONBUILD step", descendants(base), 0)

	files["page"] = &fstest.MapFile{}
	built := eng.Build(t, docker.BuildOptions{Context: files, Target: "app"})
	expect.Equal(t, "the layers", descendants(base), 1+3+4) // the copy, and the steps of each stage
	got := *expect.Value(api.ImageInspect(t.Context(), built.Name))(t).Config
	want := *expect.Value(api.ImageInspect(t.Context(), base))(t).Config
	want.Env, want.OnBuild = append(want.Env, "A=1", "B=2"), nil
	for _, labels := range []map[string]string{got.Labels, want.Labels} {
		maps.DeleteFunc(labels, func(key, _ string) bool { return strings.HasPrefix(key, label.Prefix) })
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("the image's configuration (-want +got):\n%s", diff)
	}
	expect.NoError(t, built.Cleanup(t.Context()))
	expect.Equal(t, "the layers left", descendants(base), 0)
	expect.Value(api.ImageInspect(t.Context(), base))(t)
}

func TestAnotherImageBehindTheTagGetsAnotherServerAndTheOldOneKeepsItsUsers(t *testing.T) {
	t.Parallel()
	_, tag := provide(t)
	_, first := provide(t)
	_, second := provide(t)
	o := shared(t)
	o.Image = tag
	expect.NoError(t, engine.Of(eng).RemoveImage(t.Context(), tag)) // only its name is wanted
	reuse := func(image string) *docker.Service {
		expect.Value(api.ImageTag(t.Context(), client.ImageTagOptions{Source: image, Target: tag}))(t)
		return eng.Reuse(t, o)
	}
	old := reuse(first)
	expect.Equal(t, "the container", reuse(first).ID, old.ID)
	replaced := reuse(second)
	expect.Equal(t, "sharing the old server", replaced.ID == old.ID, false)
	expect.Equal(t, "the container", reuse(second).ID, replaced.ID)
	expect.Equal(t, "the old server's answer", get(t, old.Addr()), "hello")
}
