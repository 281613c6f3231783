// Package signals reads Linux signal names, whatever the host's system.
package signals

import (
	"strconv"
	"strings"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
)

// The signals that a provider treats specially.
const (
	Bus  = 7
	Kill = 9
	Term = 15
)

const firstRealTime, lastRealTime = 34, 64

var numbers = func() map[string]int {
	all := map[string]int{"IOT": 6, "CLD": 17, "POLL": 29, "RTMIN": firstRealTime, "RTMAX": lastRealTime}
	for i, name := range strings.Fields(`HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV
		USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS`) {
		all[name] = i + 1
	}
	for i := 1; i <= 15; i++ {
		all["RTMIN+"+strconv.Itoa(i)] = firstRealTime + i
	}
	for i := 1; i <= 14; i++ {
		all["RTMAX-"+strconv.Itoa(i)] = lastRealTime - i
	}
	return all
}()

// Parse reads any number but zero, or a name in any case, with or without SIG.
func Parse(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil {
		n = numbers[strings.TrimPrefix(strings.ToUpper(text), "SIG")]
	}
	if n == 0 {
		return 0, refusal.Invalid("invalid signal: %s", text)
	}
	return n, nil
}

// Exists reports whether Linux has a signal with this number.
func Exists(n int) bool { return n >= 1 && n <= 31 || n >= firstRealTime && n <= lastRealTime }
