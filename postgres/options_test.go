package postgres_test

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/postgres"
)

func TestAURLIsAnErrorBesideAServerOption(t *testing.T) {
	t.Parallel()
	o := postgres.Options{URL: "postgresql://127.0.0.1/app", User: "app", Env: map[string]string{"TZ": "UTC"}, Memory: 1 << 30}
	spytest.Fails(t, func(t testing.TB) { postgres.New(t, o) }, "Options.URL", "which Options.User and Options.Env cannot")
	spytest.Fails(t, func(t testing.TB) { postgres.Start(t, o) }, "Options.URL is for New")
}

func TestABadURLIsRefusedWithoutItsPassword(t *testing.T) {
	t.Parallel()
	for bad, cause := range map[string]string{
		"mysql://app:hunter2@127.0.0.1/app":                     "not of the form postgresql://",
		"postgresql://app:hunter2%@127.0.0.1/app":               "percent-encoded",
		"host=127.0.0.1 password=hunter2":                       "not of the form postgresql://",
		"postgresql://127.0.0.1/app?password=hunter2&sslmode=x": "sslmode",
	} {
		log := spytest.Fails(t, func(t testing.TB) { postgres.New(t, postgres.Options{URL: bad}) }, cause)
		if strings.Contains(log, "hunter2") {
			t.Errorf("the failure shows the password: %s", log)
		}
	}
}

func TestTheVariableNamesAnExistingServerUnlessAnOptionNeedsOurOwn(t *testing.T) {
	t.Parallel()
	socket := filepath.Join(t.TempDir(), "none")
	child := childtest.Command(t, func(t *testing.T) {
		spytest.Fails(t, func(t testing.TB) { postgres.New(t, postgres.Options{}) }, "connecting to the server", "user=from_variable")
		container := postgres.Options{Image: "postgres:17", Memory: 1 << 30, CPUs: 1, Labels: map[string]string{"team": "shop"}}
		spytest.Fails(t, func(t testing.TB) { postgres.New(t, container) }, "user=from_variable")
		spytest.Fails(t, func(t testing.TB) { postgres.New(t, postgres.Options{User: "app"}) }, "Docker is required for container-backed tests",
			"no   in a container", "as a local process (ZUKHRUF_TESTING_ENGINE=local)", "ZUKHRUF_TESTING_POSTGRES_URL", "its own Options.User", "docker.Ping")
		if err := docker.Ping(t.Context()); err == nil || !strings.Contains(err.Error(), os.Getenv("DOCKER_HOST")) {
			t.Errorf("Ping gave %v, want an error that names the engine", err)
		}
	})
	child.Env = append(child.Env, "XDG_STATE_HOME="+t.TempDir(), "DOCKER_HOST=unix://"+socket,
		"ZUKHRUF_TESTING_POSTGRES_URL=postgresql://from_variable@/app?host="+url.QueryEscape(socket))
	childtest.Silent(t, child)
}

func TestTheEmulatorIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	child := childtest.Command(t, func(t *testing.T) {
		o := postgres.Options{Engine: docker.At(t, emulator.Start(t, emulator.Options{}).Host)}
		spytest.Fails(t, func(t testing.TB) { postgres.New(t, o) }, "needs a real engine")
		spytest.Fails(t, func(t testing.TB) { postgres.Start(t, o) }, "needs a real engine")
	})
	child.Env = append(child.Env, "XDG_STATE_HOME="+t.TempDir())
	childtest.Silent(t, child)
}
