package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/zukhruf-testing/zukhruf/internal/fixture/logtail"
	"github.com/zukhruf-testing/zukhruf/internal/sys/proctree"
	"github.com/zukhruf-testing/zukhruf/internal/sys/scratch"
)

// CLIError says that a docker command ended by itself with a non-zero exit code.
type CLIError struct {
	Code   int
	Output string // both streams
}

func (e *CLIError) Error() string {
	return fmt.Sprintf("it exited with code %d%s", e.Code, logtail.WithOutput(logtail.LastLines(e.Output)))
}

// CLI runs the user's docker program against this engine and the engine's own builder,
// whichever ones the user has selected. It returns what the program printed on both streams.
// env is added to this process's variables. The program and its plugins do not outlive ctx
// or this process.
func (e *Engine) CLI(ctx context.Context, env []string, args ...string) (output string, err error) {
	program, err := exec.LookPath("docker")
	if err != nil {
		return "", fmt.Errorf("the Docker CLI is required: %w", err)
	}
	host, err := e.cliHost(ctx)
	if err != nil {
		return "", err
	}
	dir, err := scratch.New()
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, dir.Remove()) }()
	file, err := os.Create(filepath.Join(dir.Path, "output"))
	if err != nil {
		return "", err
	}
	defer file.Close()
	tlsFlags, tlsEnv := e.endpoint.cliTLS()
	tree, err := proctree.Start(ctx, proctree.Spec{
		Path: program,
		Args: slices.Concat(tlsFlags, args),
		Env: slices.Concat(os.Environ(), env, []string{
			"DOCKER_HOST=" + host, "DOCKER_CONTEXT=", "DOCKER_TLS=", "DOCKER_TLS_VERIFY=",
			// The builder named default is the one inside the engine at DOCKER_HOST.
			"BUILDX_BUILDER=default", "DOCKER_BUILDKIT=1", "BUILDX_NO_DEFAULT_ATTESTATIONS=1",
		}, tlsEnv),
	}, file)
	if err != nil {
		return "", err
	}
	select {
	case <-tree.Exited():
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	stopErr := tree.Stop(context.WithoutCancel(ctx), 0)
	printed, readErr := os.ReadFile(file.Name())
	if output = string(printed); err != nil {
		return output, fmt.Errorf("%w%s", err, logtail.WithOutput(logtail.LastLines(output)))
	}
	status, err := tree.Wait()
	switch err = cmp.Or(err, stopErr, readErr); {
	case err != nil || status.Code == 0:
		return output, err
	case status.Signal != 0:
		return output, fmt.Errorf("it %v", status)
	}
	return output, &CLIError{Code: status.Code, Output: output}
}

// cliHost returns the CLI's DOCKER_HOST. For an SSH engine that is this process's forward
// of the engine's socket, because the CLI would log in again for each connection.
func (e *Engine) cliHost(ctx context.Context) (string, error) {
	if e.ssh != nil {
		if socket, err := e.ssh.EngineSocket(ctx); err != nil || socket != "" {
			return "unix://" + socket, err
		}
	}
	return e.endpoint.Host, nil
}

// usesTLS reports whether connections to the endpoint are encrypted.
func (ep Endpoint) usesTLS() bool {
	return ep.Scheme() == "tcp" && (ep.CA != "" || ep.Cert != "" || ep.SkipVerify)
}

// cliTLS returns the endpoint's TLS settings for the CLI. Only the flags can say that a file
// is absent, and only the variables reach the buildx that Compose 2 starts.
func (ep Endpoint) cliTLS() (flags, env []string) {
	if !ep.usesTLS() {
		return nil, nil
	}
	flag, variable := "--tlsverify", "DOCKER_TLS_VERIFY=1"
	if ep.SkipVerify {
		flag, variable = "--tls", "DOCKER_TLS=1"
	}
	return []string{flag, "--tlscacert=" + ep.CA, "--tlscert=" + ep.Cert, "--tlskey=" + ep.Key},
		[]string{variable, "DOCKER_CERT_PATH=" + filepath.Dir(cmp.Or(ep.CA, ep.Cert))}
}

var (
	runningBuilder = regexp.MustCompile(`(?ms)^Driver:\s+docker\s*$.*^Status:\s+running\s*$`)
	buildKitFound  sync.Map // buildKitKey → the result of CheckBuildKit
)

// buildKitKey is what decides whether buildx is found, and whether it reaches a builder.
type buildKitKey struct {
	engine       *Engine
	path, config string
}

// CheckBuildKit returns nil if docker buildx can drive a BuildKit inside this engine, and
// otherwise the reason why it cannot.
func (e *Engine) CheckBuildKit(ctx context.Context) error {
	switch {
	case e.Emulated() || e.Local() || e.Podman() || e.Kubernetes():
		return errors.New("this engine has no BuildKit")
	case slices.Contains([]string{"0", "false"}, strings.ToLower(os.Getenv("DOCKER_BUILDKIT"))):
		return errors.New("DOCKER_BUILDKIT turns BuildKit off")
	}
	key := buildKitKey{e, os.Getenv("PATH"), configDir()}
	if known, ok := buildKitFound.Load(key); ok {
		err, _ := known.(error)
		return err
	}
	output, err := e.CLI(ctx, nil, "buildx", "inspect", "default")
	switch {
	case err != nil:
		err = fmt.Errorf("docker buildx is not installed, or does not work: %w", err)
	case !runningBuilder.MatchString(output):
		// This is not remembered, since a busy engine may answer next time.
		return errors.New("docker buildx does not reach the engine's builder" + logtail.WithOutput(output))
	}
	if ctx.Err() == nil {
		buildKitFound.Store(key, err)
	}
	return err
}
