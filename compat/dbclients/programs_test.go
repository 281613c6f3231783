//go:build engine

package dbclients_test

import (
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

const installHint = `docs/testing.md says under "Database clients" how to install the programs`

// runProgram runs a command with env and next to nothing else, so that the
// developer's own variables and option files do not configure the client.
func runProgram(t *testing.T, env []string, command ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "LC_ALL=C.UTF-8"}, env...)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s\nIf something is missing, %s.", command[0], err, output, installHint)
	}
}

// programEnv is what the programs in testdata read.
func programEnv(db *database.Handle, name string) []string {
	return []string{
		"CLIENT=" + name, "SELECT_PRODUCT=" + selectProduct, "DB_URL=" + db.URL,
		"DB_HOST=" + db.Host, "DB_PORT=" + strconv.Itoa(db.Port),
		"DB_USER=" + db.User, "DB_PASSWORD=" + db.Password, "DB_NAME=" + db.Name,
	}
}

// jdbcClient is the driver in one of Debian's jars.
func jdbcClient(jar string) client {
	return func(t *testing.T, db *database.Handle, name string) {
		address, err := url.Parse(db.URL)
		expect.NoError(t, err)
		address.User = nil // JDBC takes the user and password apart from the URL
		// The two -XX flags only shorten the start of the JVM.
		runProgram(t, programEnv(db, name), "java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
			"-cp", "/usr/share/java/"+jar, "testdata/Order.java", "jdbc:"+address.String())
	}
}

// pythonClient is one of Debian's Python modules. They are installed for
// /usr/bin/python3, which need not be the python3 on PATH.
func pythonClient(module string) client {
	return func(t *testing.T, db *database.Handle, name string) {
		runProgram(t, programEnv(db, name), "/usr/bin/python3", "testdata/order.py", module)
	}
}

var globalNodeModules = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("npm", "root", "--global").Output()
})

// nodeClient is a globally installed npm package.
func nodeClient(pkg string) client {
	return func(t *testing.T, db *database.Handle, name string) {
		folder, err := globalNodeModules()
		if err != nil {
			t.Fatalf("npm root: %v; %s", err, installHint)
		}
		env := append(programEnv(db, name), "NODE_PATH="+strings.TrimSpace(string(folder)))
		runProgram(t, env, "node", "testdata/order.cjs", pkg)
	}
}
