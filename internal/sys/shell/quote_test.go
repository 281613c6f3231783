//go:build unix

package shell_test

import (
	"os/exec"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/sys/shell"
)

func TestTheShellReadsQuotedTextAsOneUnchangedWord(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"", "two words", "it's", "''", `$HOME "a" \n * ~ #`, "`echo a`; echo b", "two\nlines"} {
		got, err := exec.CommandContext(t.Context(), "sh", "-c", "printf '[%s]' "+shell.Quote(text)).Output()
		if want := "[" + text + "]"; err != nil || string(got) != want {
			t.Errorf("sh printed %q (error: %v), want %q", got, err, want)
		}
	}
}
