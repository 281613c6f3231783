package killed

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/postgres"
)

func TestIsKilledWhileItHasFixtures(t *testing.T) {
	docker.Default(t).Start(t, docker.Options{Image: "busybox:latest", Command: []string{"sleep", "3600"}})
	fmt.Println("leased", postgres.New(t, postgres.Options{}).Name)
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
}
