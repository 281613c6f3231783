//go:build engine

package adminpage_test

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
)

const isolatedVariable = "ZUKHRUF_TESTING_OWN_NETWORK"

// isolateNetwork starts this program again in a network namespace that has only loopback.
//
// Whenever an address of the machine changes, Chromium fails the requests that are still
// connecting, to loopback too, with ERR_NETWORK_CHANGED. It has no flag against that, and on
// Linux each container that other tests start or stop changes an address.
func isolateNetwork() error {
	if runtime.GOOS != "linux" || os.Getenv(isolatedVariable) != "" {
		return nil
	}
	unshare := []string{"unshare", "--net", "--map-root-user", "sh", "-c", `PATH=$PATH:/usr/sbin ip link set lo up && exec "$@"`, "sh"}
	probe := exec.Command(unshare[0], append(unshare[1:], "true")...)
	if out, err := probe.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return syscall.Exec(probe.Path, slices.Concat(unshare, os.Args), append(os.Environ(), isolatedVariable+"=1"))
}
