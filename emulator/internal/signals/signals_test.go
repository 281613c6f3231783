package signals_test

import (
	"testing"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/signals"
)

func TestNamesHaveLinuxNumbers(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]int{
		"HUP": 1, "sigkill": 9, "Usr1": 10, "15": 15, "SIGCONT": 18, "WINCH": 28, "SYS": 31, "IOT": 6,
		"RTMIN+15": 49, "SIGRTMAX-14": 50, "RTMAX": 64, "0": 0, "": 0, "NOPE": 0, "RTMIN+16": 0,
	} {
		if got, err := signals.Parse(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("Parse(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
}
