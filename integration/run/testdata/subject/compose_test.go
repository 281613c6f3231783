package subject

import (
	"os"
	"testing"

	"github.com/zukhruf-testing/zukhruf/compose"
)

// TestCompose runs $COMPOSE_FILE, and then ends as $SUBJECT_END says.
func TestCompose(t *testing.T) {
	compose.Up(t, compose.Options{})
	switch os.Getenv("SUBJECT_END") {
	case "fail":
		t.Error("it failed")
	case "crash":
		go panic("it crashed")
		select {}
	}
}
