package emulator_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/emulator"
)

func TestCleanupEndsAServerEarlyAndMayBeRepeated(t *testing.T) {
	t.Parallel()
	d := start(t, emulator.Options{})
	d.must("GET /_ping", "")
	check(t, d.Cleanup(t.Context()))
	check(t, d.Cleanup(t.Context()))
	equal(t, d.send("GET /_ping", "").status, 0)
	_, err := os.Stat(filepath.Dir(strings.TrimPrefix(d.Host, "unix://")))
	fails(t, err, fs.ErrNotExist)
}
