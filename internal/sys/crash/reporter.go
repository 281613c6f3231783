package crash

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/sys/reexec"
)

// Names for [Watch] that are not those of one test function.
const (
	// PackageTest holds the fixtures of zukhruf.Main.
	PackageTest = "TestMain"
	// AnyTest is for a fixture that stands for whichever tests are running.
	AnyTest = "a test"
)

// report is the reporter's main function.
func report(args []string) error {
	files, err := reexec.PassedFiles(args)
	if err != nil {
		return err
	}
	messages, replies, crashes, out := files[0], files[1], files[2], files[3]
	crashed := make(chan string)
	go func() {
		text, _ := io.ReadAll(crashes) // read it all, or the crashing process would block on a full pipe
		crashed <- string(text)
	}()
	held, footer := listen(messages, replies)
	text := <-crashed
	if text == "" {
		return nil
	}
	if cleanupsRan(text) {
		// The test that panicked has dealt with its own fixtures, and the others have not failed.
		if held = slices.DeleteFunc(held, func(h watchedFixture) bool { return h.test != PackageTest }); len(held) == 0 {
			return nil
		}
	}
	actOn(held, out)
	_, err = io.WriteString(out, footer)
	runtime.KeepAlive(held) // the collector would close the files that protect the fixtures
	return err
}

// watchedFixture is the reporter's record of one [Watch].
type watchedFixture struct {
	id      int
	test    string
	fixture Fixture
	release func()
}

// listen reads messages until the test process has ended, and returns the fixtures that it
// still held.
func listen(messages io.Reader, replies io.Writer) (held []watchedFixture, footer string) {
	for decoder := json.NewDecoder(messages); ; {
		var m message
		switch err := decoder.Decode(&m); {
		case err != nil:
			return held, footer
		case m.Footer != nil:
			footer = *m.Footer
		case m.Watch != nil:
			fixture := kinds[m.Watch.Kind]()
			_ = json.Unmarshal(m.Watch.Fixture, fixture) // the same program encoded it from the same type
			held = append(held, watchedFixture{m.ID, m.Watch.Test, fixture, fixture.Protect()})
			_, _ = replies.Write([]byte{1})
		default:
			if i := slices.IndexFunc(held, func(h watchedFixture) bool { return h.id == m.ID }); i >= 0 {
				held[i].release()
				held = slices.Delete(held, i, i+1)
			}
		}
	}
}

// firstTrace matches a crash message's first stack trace, as far as its top function.
var firstTrace = regexp.MustCompile(`(?m)^goroutine \d+ .*\[(.*)\]:\n(?:panic\(.*\n\t.*\n)?(.*)`)

// cleanupsRan reports whether the crash is a panic that the testing package
// raised again after running the cleanups of a test and of its parents. In a
// synctest bubble it leaves out the parents.
func cleanupsRan(crash string) bool {
	trace := firstTrace.FindStringSubmatch(crash)
	return trace != nil && strings.HasPrefix(trace[2], "testing.tRunner.") && !strings.Contains(trace[1], "synctest")
}

// actOn calls AfterCrash on all the fixtures at once, and prints the results, test by
// test. It prints each as soon as it can, since go test may read output for only five more
// seconds.
func actOn(held []watchedFixture, out io.Writer) {
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	slices.SortStableFunc(held, func(a, b watchedFixture) int { return strings.Compare(a.test, b.test) })
	results := make([]chan string, len(held))
	for i, h := range held {
		results[i] = make(chan string, 1)
		go func() {
			text, err := h.fixture.AfterCrash(ctx)
			if err != nil {
				text = err.Error()
			}
			results[i] <- text
		}()
	}
	var heading string
	for i, h := range held {
		text := <-results[i]
		if text == "" {
			continue
		}
		if next := fmt.Sprintf("\nzukhruf: %s had not ended when the process crashed\n", h.test); next != heading {
			heading = next
			fmt.Fprint(out, heading)
		}
		fmt.Fprintf(out, "    %s\n", strings.ReplaceAll(text, "\n", "\n        "))
	}
}
