//go:build unix

package service_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestAReleaseSignalsAStoredIDOnlyIfItIsStillTheSlotsProcess(t *testing.T) {
	t.Parallel()
	script, err := os.ReadFile("slots.sh")
	if err != nil {
		t.Fatal(err)
	}
	// The word is replaced in the text, so that no signal is sent.
	recording := strings.ReplaceAll(string(script), "kill -KILL", "echo")
	for parent, wantSignal := range map[int]bool{os.Getppid(): true, os.Getpid(): false} {
		root := t.TempDir()
		slot := filepath.Join(root, "zukhruf-slots", "1")
		err := errors.Join(
			os.Mkdir(filepath.Dir(slot), 0o700),
			os.WriteFile(slot+".owner", []byte("lease\n"), 0o600),
			os.WriteFile(slot+".pid", fmt.Appendln(nil, os.Getpid(), parent), 0o600),
		)
		if err != nil {
			t.Fatal(err)
		}
		cmd := exec.Command("sh", "-c", recording+"release_slot lease")
		cmd.Env = append(os.Environ(), "ZUKHRUF_ROOT="+root)
		if output, err := cmd.Output(); err != nil || (len(output) > 0) != wantSignal {
			t.Errorf("with the stored parent %d of %d, it signalled %q (%v)", parent, os.Getppid(), output, err)
		}
	}
}
