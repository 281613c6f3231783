package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/distribution/reference"
	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/configfile"
	"github.com/docker/cli/cli/config/credentials"
	"github.com/moby/moby/api/types/registry"
)

// mirrorVariable names the variable that gives a prefix, such as
// registry.example.com/hub, under which Docker Hub's images are pulled.
const mirrorVariable = "ZUKHRUF_TESTING_MIRROR"

const (
	hubDomain = "docker.io"
	hubKey    = "https://index.docker.io/v1/" // what docker login files Docker Hub under
	// helperTimeout allows for a cloud's token service, or a keychain's prompt.
	helperTimeout = 30 * time.Second
)

// sourcesOf returns the names under which to pull ref, in order. They are all
// on one registry.
func sourcesOf(ref string) ([]string, error) {
	mirror := strings.TrimSuffix(os.Getenv(mirrorVariable), "/")
	named, err := reference.ParseNormalizedNamed(ref)
	if mirror == "" || err != nil || reference.Domain(named) != hubDomain { // an image's id does not parse
		return []string{ref}, nil
	}
	if _, err := reference.ParseNormalizedNamed(mirror + "/image"); err != nil {
		return nil, fmt.Errorf("%s must be a registry and an optional path, such as registry.example.com/hub: %w", mirrorVariable, err)
	}
	// A pull-through cache of Docker Hub has the official images under library/. A registry
	// of copied images usually does not.
	full, short := strings.TrimPrefix(named.String(), hubDomain+"/"), reference.FamiliarString(named)
	if full == short {
		return []string{mirror + "/" + full}, nil
	}
	return []string{mirror + "/" + full, mirror + "/" + short}, nil
}

func hasDigest(ref string) bool { return strings.Contains(ref, "@") }

// Credentials returns what the Docker CLI would send to the registry of an
// image, which may be nothing. No other registry's helper is run, and no error
// holds a secret.
func Credentials(ctx context.Context, ref string) (registry.AuthConfig, error) {
	named, err := reference.ParseNormalizedNamed(ref)
	if err != nil {
		return registry.AuthConfig{}, err
	}
	server := reference.Domain(named)
	if server == hubDomain {
		server = hubKey
	}
	if text := os.Getenv("DOCKER_AUTH_CONFIG"); text != "" {
		file, err := config.LoadFromReader(strings.NewReader(text))
		if err != nil {
			return registry.AuthConfig{}, errors.New(`DOCKER_AUTH_CONFIG is not of the form {"auths": {"registry": {"auth": "…"}}}`)
		}
		if login, err := storedLogin(file, server); err != nil || login != (registry.AuthConfig{}) {
			return login, err
		}
	}
	file, err := config.Load(configDir())
	if err != nil {
		return registry.AuthConfig{}, fmt.Errorf("the Docker CLI's configuration cannot be read: %w", err)
	}
	helper, ok := file.CredentialHelpers[server]
	if !ok {
		helper = file.CredentialsStore
	}
	if helper == "" {
		return storedLogin(file, server)
	}
	return askHelper(ctx, "docker-credential-"+helper, server)
}

func storedLogin(file *configfile.ConfigFile, server string) (registry.AuthConfig, error) {
	stored, err := credentials.NewFileStore(file).Get(server)
	login := registry.AuthConfig{
		Username: stored.Username, Password: stored.Password,
		IdentityToken: stored.IdentityToken, RegistryToken: stored.RegistryToken,
	}
	if login != (registry.AuthConfig{}) {
		login.ServerAddress = server
	}
	return login, err
}

// askHelper runs the helper itself, because the CLI's packages give it no time
// limit and hand it our standard error.
func askHelper(ctx context.Context, helper, server string) (registry.AuthConfig, error) {
	limit := helperTimeout
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)/2) // the rest is for the pull
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, helper, "get")
	cmd.Stdin, cmd.Stderr, cmd.WaitDelay = strings.NewReader(server), &stderr, 100*time.Millisecond
	stdout, err := cmd.Output()
	switch said := string(bytes.TrimSpace(stdout)); {
	case err == nil || errors.Is(err, exec.ErrWaitDelay): // an agent that it started may hold its output open
	case ctx.Err() != nil:
		return registry.AuthConfig{}, fmt.Errorf("%s gave no answer for %s in %v", helper, server, limit.Round(100*time.Millisecond))
	case said == "credentials not found in native keychain":
		return registry.AuthConfig{}, nil
	default:
		// A helper prints its error on standard output, where it might also have printed a
		// secret.
		if strings.Contains(strings.ToLower(said), `"secret"`) {
			said = ""
		}
		return registry.AuthConfig{}, fmt.Errorf("%s failed for %s (%w): %s", helper, server, err, cmp.Or(said, strings.TrimSpace(stderr.String())))
	}
	var answer struct{ Username, Secret string }
	if json.Unmarshal(stdout, &answer) != nil {
		return registry.AuthConfig{}, fmt.Errorf("the answer of %s for %s is not JSON", helper, server)
	}
	if answer.Username == "<token>" {
		return registry.AuthConfig{IdentityToken: answer.Secret, ServerAddress: server}, nil
	}
	return registry.AuthConfig{Username: answer.Username, Password: answer.Secret, ServerAddress: server}, nil
}
