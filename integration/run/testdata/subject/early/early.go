// Package early is somebody's package whose init runs before the watchdog's. It
// needs the working directory and the environment, and prints half a line.
package early

import "os"

func init() {
	if name := os.Getenv("SUBJECT_INIT"); name != "" {
		log, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			panic(err)
		}
		_, _ = log.WriteString(os.Args[0] + "\n")
		_, _ = os.Stdout.WriteString("initialising...")
	}
}
