package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/container"
	"github.com/zukhruf-testing/zukhruf/internal/db/choices"
	"github.com/zukhruf-testing/zukhruf/internal/db/existing"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/kubernetes"
)

// advice says what to do about an engine that does not answer, by scheme.
var advice = map[string]string{
	"unix":  "Start the engine, and check that you may use its socket. If docker ps works in another shell, compare DOCKER_HOST and docker context show.",
	"npipe": "Start Docker Desktop, with Linux containers.",
	"tcp":   "Check the address, and that DOCKER_TLS_VERIFY and DOCKER_CERT_PATH are as the engine needs them.",
	"ssh":   "Check that ssh logs in there without asking anything, and that docker ps works in that login.",
}

func doctorCommand(flags *flag.FlagSet) func(context.Context, io.Writer) error {
	image := flags.String("image", "busybox:latest", "a BusyBox `image` for the port test")
	return func(ctx context.Context, out io.Writer) error {
		check := checkEngine
		if os.Getenv(engine.ChoiceVariable) == kubernetes.Scheme {
			check = checkCluster
		}
		err := check(ctx, out, *image)
		printChoices(ctx, out)
		return err
	}
}

// printChoices lists the ways to run each database, and which of them work here.
func printChoices(ctx context.Context, out io.Writer) {
	if endpoint, why, err := engine.SelectForServers(); err == nil {
		fmt.Fprintf(out, "\nDatabase servers run at %s, because %s. A URL variable that is set comes first.\n", endpoint.Host, why)
	} else if !errors.Is(err, engine.ErrRequired) { // which the engine's check reports
		fmt.Fprintf(out, "\n%v\n", err)
	}
	for _, dialect := range existing.Dialects {
		fmt.Fprintf(out, "%s:\n%s", dialect, choices.Of(ctx, dialect, "", func() error {
			return withExisting(ctx, dialect, func(*existing.Server, []inventory.Database) error { return nil })
		}))
	}
}

func checkEngine(ctx context.Context, out io.Writer, image string) error {
	endpoint, why, err := engine.Select()
	if err != nil {
		return fmt.Errorf("%w\nMend or unset DOCKER_HOST and DOCKER_CONTEXT, or choose with docker context use", err)
	}
	fmt.Fprintf(out, "Engine:   %s, because %s\n", endpoint.Host, why)
	e, err := engine.Open(ctx, endpoint)
	if err != nil {
		return fmt.Errorf("%w\n%s", err, advice[endpoint.Scheme()])
	}
	info := e.Info()
	fmt.Fprintf(out, "Answers:  version %s, API %s, %s/%s, %d CPUs, %d MiB\n",
		info.ServerVersion, e.API().ClientVersion(), info.OSType, info.Architecture, info.NCPU, info.MemTotal>>20)
	if e.Emulated() {
		fmt.Fprintln(out, "It is the emulator: it runs no image, and database fixtures need a real engine.")
		return nil
	}
	place, err := e.Placement(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Ports:    published on %s of the engine's host\n", place.Publish)
	return testPort(ctx, out, e, image)
}

// webServer describes a server that a BusyBox image can run.
func webServer(image string) container.Options {
	return container.Options{
		Image: image, Entrypoint: []string{"httpd", "-f", "-p", "8080", "-h", "/etc"}, Port: 8080,
		Ready: container.ReadyHTTP("/hosts"), ReadyTimeout: 10 * time.Second,
	}
}

// testPort starts a server as a test would.
func testPort(ctx context.Context, out io.Writer, e *engine.Engine, image string) error {
	err := fixture.Use("doctor", func(owner fixture.Owner) error {
		s, err := container.Serve(ctx, owner, e, webServer(image))
		if err == nil {
			fmt.Fprintf(out, "Reached:  a container's published port answers at %s\n", s.Addr())
		}
		return err
	})
	switch {
	case err == nil:
		return nil
	case strings.Contains(err.Error(), "did not become ready"):
		return fmt.Errorf("%w\nThe container runs, but its port cannot be reached from here. Set %s to this machine's address "+
			"for the engine's host, and let the engine's ephemeral ports through any firewall between the two", err, engine.HostVariable)
	case strings.Contains(err.Error(), "pulling image"):
		return fmt.Errorf("%w\nCheck the engine's way to the registry and docker login, or give -image a BusyBox image that the engine has", err)
	}
	return err
}
