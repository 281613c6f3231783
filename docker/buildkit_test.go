//go:build engine

package docker_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/label"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
)

func dockerfile(text string) fstest.MapFS { return fstest.MapFS{"Dockerfile": {Data: []byte(text)}} }

func runScript(t *testing.T, built *docker.Image, script string) string {
	t.Helper()
	return eng.Run(t, docker.Options{Image: built.Name, Command: []string{"sh", "-c", script}})
}

func TestBuildKitCachesStepsAndMountsButTheImageGoesWithTheTest(t *testing.T) {
	t.Setenv("BUILDX_BUILDER", "another")
	files := dockerfile(`FROM ` + unpullable + ` AS unused
FROM --platform=$BUILDPLATFORM busybox:latest
ARG ID
RUN cat /proc/sys/kernel/random/uuid > /first-built
COPY . /app/
RUN --mount=type=cache,id=$ID,target=/cache --mount=type=secret,id=token <<EOF
cat /app/word >> /cache/words
cat /cache/words /run/secrets/token > /seen
EOF`)
	o := docker.BuildOptions{Context: files, Args: map[string]string{"ID": run.RandomID()}, Secrets: map[string]string{"token": "a,\"b"}}
	var firstBuilt []string
	// The words have the same size and time, so only their contents tell them apart.
	for _, c := range []struct{ word, seen string }{{"one ", `one a,"b`}, {"two ", `one two a,"b`}} {
		files["word"] = &fstest.MapFile{Data: []byte(c.word)}
		built := eng.Build(t, o)
		id, seen, _ := strings.Cut(runScript(t, built, "cat /first-built /seen; test ! -e /run/secrets/token"), "\n")
		firstBuilt = append(firstBuilt, id)
		expect.Equal(t, "what the last step saw", seen, c.seen)

		images := func() int {
			filters := client.Filters{}.Add("label", label.Build+"="+built.Name, label.Run+"="+eng.Defaults().Labels[label.Run])
			return len(expect.Value(engine.Of(eng).Images(t.Context(), client.ImageListOptions{All: true, Filters: filters}))(t))
		}
		expect.Equal(t, "the images", images(), 1)
		expect.NoError(t, built.Cleanup(t.Context()))
		expect.Equal(t, "the images left", images(), 0)
	}
	expect.Equal(t, "the second build's first step", firstBuilt[1], firstBuilt[0])
}

func TestBuildKitGetsTheSameContextAsTheClassicBuilder(t *testing.T) {
	// No frontend is pulled for a Dockerfile that the classic builder could build.
	files := dockerfile("# syntax=docker/dockerfile:1\nFROM busybox:latest\nCOPY . /app/\n")
	files[".dockerignore"] = &fstest.MapFile{Data: []byte("Dockerfile\nlogs\n!logs/keep\n")}
	files["logs/drop"], files["logs/keep"] = &fstest.MapFile{}, &fstest.MapFile{}
	files["private"] = &fstest.MapFile{Mode: fs.ModeDir | 0o700}
	files["private/key"] = &fstest.MapFile{Mode: 0o600}
	files["tool"] = &fstest.MapFile{Mode: 0o750, ModTime: time.Unix(1e9, 0)}
	files["link"] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("/etc/passwd")}
	const want = "link 777 0\nlogs 755 0\nlogs/keep 644 0\nprivate 700 0\nprivate/key 600 0\ntool 750 0\n1000000000"
	for _, buildKit := range []string{"1", "0"} {
		t.Setenv("DOCKER_BUILDKIT", buildKit)
		built := eng.Build(t, docker.BuildOptions{Context: files})
		expect.Equal(t, "the files with DOCKER_BUILDKIT="+buildKit, runScript(t, built, "cd /app; stat -c '%n %a %u' $(find . -mindepth 1 | cut -c3- | sort); stat -c %Y tool"), want)
	}
}

func TestBuildKitUsesABaseThatExistsOnlyForAnotherPlatform(t *testing.T) {
	t.Parallel()
	base := eng.Build(t, docker.BuildOptions{Context: dockerfile("FROM scratch\nCOPY Dockerfile /1"), Platform: "linux/s390x"})
	built := eng.Build(t, docker.BuildOptions{Context: dockerfile("FROM " + base.Name + "\nCOPY --chmod=600 Dockerfile /2")})
	expect.Equal(t, "the architecture", expect.Value(api.ImageInspect(t.Context(), built.Name))(t).Architecture, "s390x")
}

func TestAFailedBuildKitStepIsShownWithItsOutputAndTheCLIsProxies(t *testing.T) {
	plugins := filepath.Join(os.Getenv("DOCKER_CONFIG"), "cli-plugins")
	if os.Getenv("DOCKER_CONFIG") == "" {
		plugins = filepath.Join(expect.Value(os.UserHomeDir())(t), ".docker", "cli-plugins")
	}
	useProxies(t, `{"default":{"httpProxy":"http://a:1"}}`)
	expect.NoError(t, os.Symlink(plugins, filepath.Join(os.Getenv("DOCKER_CONFIG"), "cli-plugins")))
	o := docker.BuildOptions{Context: dockerfile("FROM busybox:latest\nRUN --mount=type=tmpfs,target=/t echo proxy $http_proxy; exit 3")}
	spytest.Fails(t, func(t testing.TB) { eng.Build(t, o) }, "proxy http://a:1", "exit code: 3")
}

func TestWithoutTheCLIWhatNeedsBuildKitIsRefused(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	o := docker.BuildOptions{Context: dockerfile("FROM busybox:latest\nRUN <<EOF\nEOF")}
	spytest.Fails(t, func(t testing.TB) { eng.Build(t, o) }, "line 2: a here-document needs BuildKit", "buildx is not installed")
	o = docker.BuildOptions{Context: dockerfile("FROM busybox:latest"), Secrets: map[string]string{"a": "b"}}
	spytest.Fails(t, func(t testing.TB) { eng.Build(t, o) }, "Secrets needs BuildKit")
}

// BenchmarkSecondBuild builds a Dockerfile with a 5 s step twice, each time in a whole test.
func BenchmarkSecondBuild(b *testing.B) {
	var first, second time.Duration
	for b.Loop() {
		o := docker.BuildOptions{Context: dockerfile("FROM busybox:latest\nCOPY . /app/\nRUN sleep 5 # " + run.RandomID())}
		build := func() {
			if outcome := spytest.Run(b, func(t testing.TB) { eng.Build(t, o) }); outcome.Failed {
				b.Fatal(outcome.Log)
			}
		}
		first += timed(build)
		second += timed(build)
	}
	b.ReportMetric(float64(first.Milliseconds())/float64(b.N), "first-ms")
	b.ReportMetric(float64(second.Milliseconds())/float64(b.N), "second-ms")
	b.ReportMetric(float64(first)/float64(second), "first/second")
}
