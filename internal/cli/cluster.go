package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/container"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
)

// podTimeout is how long doctor waits for its pod, which a full cluster may never schedule.
const podTimeout = time.Minute

// checkCluster is doctor's check of a Kubernetes engine.
func checkCluster(ctx context.Context, out io.Writer, image string) error {
	endpoint, why, err := engine.Select()
	if err != nil {
		return fmt.Errorf("%w\nCheck KUBECONFIG, and that kubectl config current-context names the cluster", err)
	}
	fmt.Fprintf(out, "Engine:   %s, because %s\n", endpoint.Host, why)
	e, err := engine.Open(ctx, endpoint)
	if err != nil {
		return fmt.Errorf("%w\nCheck that kubectl get pods works there without asking anything", err)
	}
	target, ports := e.Cluster().Target(), "forwarded to 127.0.0.1, because this is outside the cluster"
	if target.Inside {
		ports = "reached directly, because this is a pod of the cluster"
	}
	fmt.Fprintf(out, "Answers:  %s\nPorts:    %s\n", target, ports)
	switch err := testPod(ctx, out, e, image); {
	case err == nil:
		return nil
	case strings.Contains(err.Error(), "did not become ready"):
		return fmt.Errorf("%w\nThe pod runs, but its port cannot be reached from here. Check the namespace's NetworkPolicies", err)
	case strings.Contains(err.Error(), "cannot pull"):
		return fmt.Errorf("%w\nCheck the nodes' way to the registry, or give -image a BusyBox image that they can pull", err)
	default:
		return err
	}
}

// testPod uses a pod as a test would, so that a missing permission or a policy shows.
func testPod(ctx context.Context, out io.Writer, e *engine.Engine, image string) error {
	ctx, cancel := context.WithTimeout(ctx, podTimeout)
	defer cancel()
	return fixture.Use("doctor", func(owner fixture.Owner) error {
		s, err := container.Serve(ctx, owner, e, webServer(image))
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "Reached:  a pod's port answers at %s\n", s.Addr())
		wait, err := s.Exec(ctx, engine.Command{Args: []string{"true"}})
		if err != nil {
			return err
		}
		if _, err := wait(); err != nil {
			return err
		}
		if _, err := s.Logs(ctx); err != nil {
			return err
		}
		fmt.Fprintln(out, "Allowed:  running a command in it, and reading its log")
		return nil
	})
}
