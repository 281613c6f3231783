//go:build unix && engine

package run_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/postgres"
)

const (
	subjectTags = "engine"
	realEngine  = true
)

// provide also boots the server that the subject needs, so that it starts quickly.
func provide(t testing.TB) *engine.Engine {
	e := docker.Default(t)
	expect.NoError(t, postgres.New(t, postgres.Options{Engine: e}).Cleanup(t.Context()))
	return engine.Of(e)
}

func engineEnv() []string { return nil }

func hasDatabase(t *testing.T, server, name string) bool {
	var names bytes.Buffer
	wait, err := eng.Exec(t.Context(), server, engine.Command{
		Args: []string{"psql", "-U", "postgres", "-Atc", "SELECT datname FROM pg_database"}, Stdout: &names, Stderr: &names,
	})
	expect.NoError(t, err)
	if code, err := wait(); err != nil || code != 0 {
		t.Fatalf("listing databases: %v: %s", err, &names)
	}
	return slices.Contains(strings.Fields(names.String()), name)
}
