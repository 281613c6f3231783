//go:build unix

package engine_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/moby/moby/api/types/registry"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
)

// configure gives the Docker CLI a configuration, and the credential helper "test".
func configure(t *testing.T, config, helper string) {
	dir := t.TempDir()
	for name, text := range map[string]string{"config.json": config, "docker-credential-test": "#!/bin/sh\n" + helper} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("DOCKER_CONFIG", dir)
	t.Setenv("DOCKER_AUTH_CONFIG", "")
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
}

func TestCredentialsAreFoundAsTheCLIFindsThem(t *testing.T) {
	const (
		hub    = "https://index.docker.io/v1/"
		stored = `"auths":{"https://reg.invalid/v1/":{"auth":"YTpi"}}` // a:b
		echo   = `echo "{\"Username\":\"asked\",\"Secret\":\"$(cat)\"}"`
	)
	fromFile := registry.AuthConfig{Username: "a", Password: "b", ServerAddress: "reg.invalid"}
	for name, c := range map[string]struct {
		image, config, helper, env string
		want                       registry.AuthConfig
	}{
		"none":                  {image: "other.invalid/app", config: "{" + stored + "}"},
		"in the file":           {image: "reg.invalid/app", config: "{" + stored + "}", want: fromFile},
		"Docker Hub's key":      {image: "postgres:18", config: `{"credsStore":"test"}`, helper: echo, want: registry.AuthConfig{Username: "asked", Password: hub, ServerAddress: hub}},
		"exempt from the store": {image: "reg.invalid/app", config: `{"credsStore":"test","credHelpers":{"reg.invalid":""},` + stored + "}", helper: echo, want: fromFile},
		"in the environment":    {image: "reg.invalid/app", config: `{"credsStore":"test"}`, helper: echo, env: "{" + stored + "}", want: fromFile},
		"not in the store":      {image: "reg.invalid/app", config: `{"credsStore":"test"}`, helper: "echo credentials not found in native keychain; exit 1"},
		"a token": {
			image: "reg.invalid/app", config: `{"credsStore":"test"}`, helper: `echo '{"Username":"<token>","Secret":"t"}'`,
			want: registry.AuthConfig{IdentityToken: "t", ServerAddress: "reg.invalid"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			configure(t, c.config, c.helper)
			t.Setenv("DOCKER_AUTH_CONFIG", c.env)
			if got, err := engine.Credentials(t.Context(), c.image); got != c.want || err != nil {
				t.Errorf("got %+v, %v; want %+v", got, err, c.want)
			}
		})
	}
}

func TestABrokenHelperIsNamedAndItsSecretIsNot(t *testing.T) {
	for helper, want := range map[string]string{
		"echo the keychain is locked; exit 1":                "the keychain is locked",
		"echo please log in again >&2; exit 1":               "please log in again",
		`echo '{"Username":"a","Secret":"hunter2"}'; exit 1`: "exit status 1",
		"echo hunter2": "not JSON",
	} {
		configure(t, `{"credsStore":"test"}`, helper)
		_, err := engine.Credentials(t.Context(), "reg.invalid/app")
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "docker-credential-test") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got the error %v, want one that says %q", helper, err, want)
		}
	}
}

func TestAHelperThatHangsLeavesTimeForThePull(t *testing.T) {
	configure(t, `{"credsStore":"test"}`, "exec sleep 600")
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	if _, err := engine.Credentials(ctx, "reg.invalid/app"); err == nil || !strings.Contains(err.Error(), "gave no answer") || ctx.Err() != nil {
		t.Errorf("got the error %v, with the caller's context at %v", err, ctx.Err())
	}
}
