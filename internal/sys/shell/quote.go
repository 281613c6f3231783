// Package shell quotes text for the scripts that we give to sh.
package shell

import "strings"

// Quote returns text as one word of a POSIX shell, in which nothing is expanded.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
