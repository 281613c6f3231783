//go:build engine

package schema_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/database"
)

// inServer runs one of the server's own programs in its container, and returns
// its output.
func inServer(t testing.TB, h *database.Handle, stdin string, command ...string) string {
	t.Helper()
	args := []string{"exec", "-i", "-e", "PGPASSWORD=" + h.Password, "-e", "MYSQL_PWD=" + h.Password, h.ContainerID}
	cmd := exec.CommandContext(t.Context(), "docker", append(args, command...)...)
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command[0], err, &stderr)
	}
	return string(out)
}

func readFile(t testing.TB, name string) string {
	t.Helper()
	content, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
