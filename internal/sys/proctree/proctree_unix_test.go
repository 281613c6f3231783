//go:build unix

package proctree_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/sys/proctree"
)

// The tests of package process cover descendants, and the death of the tree's owner.

func start(t *testing.T, spec proctree.Spec) (tree *proctree.Tree, printed func() string, err error) {
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	if tree, err = proctree.Start(t.Context(), spec, output); err == nil {
		t.Cleanup(func() {
			if err := tree.Stop(t.Context(), time.Minute); err != nil {
				t.Error(err)
			}
		})
	}
	return tree, func() string { text, _ := os.ReadFile(output.Name()); return string(text) }, err
}

func TestAllOutputIsWrittenBeforeTheExitIsReported(t *testing.T) {
	t.Parallel()
	// The child keeps the pipe open, and the redirection would truncate a file.
	script := `sleep 600 & printf %s "$1"; printf %0200000d 0; printf end >/dev/stderr; exit 3`
	tree, printed, err := start(t, proctree.Spec{Path: "/bin/sh", Args: []string{"-c", script, "sh", "\xff"}, Env: os.Environ()})
	if err != nil {
		t.Fatal(err)
	}
	if status, err := tree.Wait(); err != nil || status.Code != 3 {
		t.Errorf("Wait = %v, %v", status, err)
	}
	if got := printed(); got != "\xff"+strings.Repeat("0", 200000)+"end" {
		t.Errorf("got %d bytes: %.20q", len(got), got)
	}
	if err := tree.Signal(syscall.SIGTERM); !errors.Is(err, os.ErrProcessDone) {
		t.Errorf("Signal after the exit = %v", err)
	}
}

func TestArgumentsAndVariablesNeedNotBeUTF8(t *testing.T) {
	t.Parallel()
	const text = "caf\xe9 \xff\n\"<"
	args := []string{"-c", `printf '%s|' "$@" "$TEXT"`, "sh", text, ""}
	tree, printed, err := start(t, proctree.Spec{Path: "/bin/sh", Args: args, Env: []string{"TEXT=" + text}})
	if err != nil {
		t.Fatal(err)
	}
	if <-tree.Exited(); printed() != text+"||"+text+"|" {
		t.Errorf("the program got %q", printed())
	}
}

func TestAProgramThatCannotStartIsAnError(t *testing.T) {
	t.Parallel()
	if _, _, err := start(t, proctree.Spec{Path: "/no/such/program"}); err == nil || !strings.Contains(err.Error(), "/no/such/program") {
		t.Errorf("Start = %v", err)
	}
}

func TestOnlyRootCanChooseTheUser(t *testing.T) {
	t.Parallel()
	tree, printed, err := start(t, proctree.Spec{Path: "/usr/bin/id", Args: []string{"-u"}, Dir: "/", User: &proctree.User{UID: 4242, GID: 4242}})
	if (err == nil) != (os.Getuid() == 0) {
		t.Fatalf("as user %d, Start = %v", os.Getuid(), err)
	}
	if err == nil {
		if <-tree.Exited(); printed() != "4242\n" {
			t.Errorf("it ran as %q", printed())
		}
	}
}
