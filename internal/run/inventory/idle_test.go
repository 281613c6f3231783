//go:build unix

package inventory

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestAServerSignalsOnlyWithProofThatItIsInOurContainer(t *testing.T) {
	t.Parallel()
	const (
		id      = "0123456789abcdef"
		plain   = "1 0 0:1 / / rw - overlay overlay rw"
		marked  = plain + "\n2 1 0:2 / " + MarkerMount + " rw - tmpfs tmpfs rw"
		signals = "-TERM 1\n-KILL -1\n"
		// fakeProc answers for /proc from the variables. An empty one stands for a missing file.
		fakeProc = `cat() {
			case $1 in /proc/1/*) text=$FIRST ;; /proc/self/*) text=$SELF ;; *) text=$HOST ;; esac
			[ -n "$text" ] && echo "$text"
		}`
	)
	root := t.TempDir()
	for name, c := range map[string]struct {
		proc, id string
		env      []string
		want     string
	}{
		"this machine":                 {},
		"this machine, with an id":     {id: id},
		"no /proc, as on macOS":        {proc: fakeProc, id: id},
		"the user's own container":     {proc: fakeProc, id: id, env: []string{"FIRST=" + plain, "SELF=" + plain, "HOST=fedcba987654"}},
		"variables of the same names":  {proc: fakeProc, env: []string{"FIRST=" + plain, "SELF=" + plain, "HOST=box", "short_id=box", "marker=/"}},
		"sharing the host's processes": {proc: fakeProc, id: id, env: []string{"FIRST=" + plain, "SELF=" + marked, "HOST=" + id[:12]}},
		"a local server":               {proc: fakeProc, env: []string{"FIRST=" + marked, "SELF=" + marked, "ZUKHRUF_ROOT=" + root}},
		"our container":                {proc: fakeProc, env: []string{"FIRST=" + marked, "SELF=" + marked}, want: signals},
		"an earlier release's":         {proc: fakeProc, id: id, env: []string{"FIRST=" + plain, "SELF=" + plain, "HOST=" + id[:12]}, want: signals},
	} {
		// The word is replaced in the text, so that no fault of the script can send a real signal.
		functions := strings.ReplaceAll(idleFunctions(c.id), "kill", "echo")
		cmd := exec.Command("sh", "-c", functions+c.proc+"\nsleep() { :; }; stop_server; exit 0")
		cmd.Env = append(c.env, "PATH="+os.Getenv("PATH"))
		if got, err := cmd.Output(); err != nil || string(got) != c.want {
			t.Errorf("%s: it signalled %q (%v), want %q", name, got, err, c.want)
		}
	}
	if _, err := os.Stat(filepath.Join(root, ".zukhruf-stop")); err != nil {
		t.Errorf("the local server did not ask to be stopped: %v", err)
	}
}
