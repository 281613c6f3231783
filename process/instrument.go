package process

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/sys/gobuild"
)

// racePrefix begins the names of the race detector's reports. Each process adds its id.
const racePrefix = "race"

// instrument tells a program that was built with -race or -cover where to write its findings.
// dir is the program's scratch directory.
func (c command) instrument(dir string) error {
	if gobuild.Race() {
		// Reports go to files, where they are found whatever the program does with its output
		// and its exit code. The last value of an option counts.
		own := cmp.Or(c.env["GORACE"], os.Getenv("GORACE"))
		c.env["GORACE"] = fmt.Sprintf(`atexit_sleep_ms=0 %s log_path="%s"`, own, filepath.Join(dir, racePrefix))
	}
	if testing.CoverMode() == "" || c.env["GOCOVERDIR"] != "" {
		return nil
	}
	var chosen string
	if f := flag.Lookup("test.gocoverdir"); f != nil {
		chosen = f.Value.String()
	}
	// With no folder at all, the program would print a warning.
	coverDir, err := filepath.Abs(cmp.Or(chosen, os.Getenv("GOCOVERDIR"), dir))
	c.env["GOCOVERDIR"] = coverDir
	return err
}

// races returns an error that holds the race detector's reports in dir, if there are any.
func races(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), racePrefix+".") {
			report, readErr := os.ReadFile(filepath.Join(dir, entry.Name()))
			err = errors.Join(err, readErr, fmt.Errorf("race detected in the program:\n%s", report))
		}
	}
	return err
}
