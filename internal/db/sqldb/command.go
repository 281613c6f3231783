package sqldb

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/zukhruf-testing/zukhruf/internal/run"
)

// goTestCommand identifies the go test command that started this process, in 16 hexadecimal
// digits. It is empty if there is none, and under a supervisor, whose run covers all packages.
// It is set at init for the same reason as runWithoutEngine.
var goTestCommand = identifyCommand()

// workFolder matches the folder of a test binary that go test has linked. Each command makes
// a work folder with a random name, which the group captures.
var workFolder = regexp.MustCompile(`^(.*go-build\d+)[/\\]b\d+$`)

func identifyCommand() string {
	program, _ := os.Executable() // empty after an error
	work := workFolder.FindStringSubmatch(filepath.Dir(program))
	// The flag, which go test always gives, tells its own children from those of a test.
	if work == nil || !slices.Contains(os.Args, "-test.paniconexit0") || os.Getenv(run.IDVariable) != "" {
		return ""
	}
	host, _ := os.Hostname() // the folder's name and the process id are random enough without it
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendln(nil, host, work[1], os.Getppid())))
}
