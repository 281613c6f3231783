// Package crash reports on, and keeps, the fixtures of a test process that dies without
// running its cleanups: by a panic outside a test's goroutine, by go test's timeout, or by
// a fatal error of the runtime.
//
// The process starts a reporter, which is a copy of the same program, and tells
// it which fixtures its tests hold. The runtime sends the reporter a copy of any
// crash message (see [debug.SetCrashOutput]). If there is one, the reporter acts
// on each fixture and prints the results after the stack traces. In every other
// case, such as a normal exit, Ctrl-C or a kill, it ends at once.
package crash

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"runtime/debug"
	"sync"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/sys/reexec"
)

const (
	// Timeout bounds the reporter's work after a crash.
	Timeout = 30 * time.Second
	// replyTimeout is long because the reporter first runs the program's init functions.
	replyTimeout = time.Minute
)

var (
	// These two are written only while packages initialise.
	kinds = map[string]func() Fixture{}
	// reporterRole is the role of the last kind to be declared. Packages initialise in the
	// same order in the reporter, so it knows all the kinds when it takes that role.
	reporterRole reexec.Role

	// output is the real standard error, even if a test later replaces os.Stderr.
	output = os.Stderr
)

// Fixture describes something that a test holds. It travels to the reporter as
// JSON, and its methods are called there.
type Fixture interface {
	// Protect stops the reaper or watchdog from removing the fixture, until release is
	// called.
	Protect() (release func())
	// AfterCrash returns the text to print, if any.
	AfterCrash(context.Context) (string, error)
}

// Declare makes a type of fixture known. Call it from an init function. In the
// reporter it may never return.
func Declare[T Fixture]() {
	kind := reflect.TypeFor[T]().String()
	kinds[kind] = func() Fixture { return any(new(T)).(Fixture) }
	reporterRole = reexec.Role("crash-reporter-" + kind)
	reporterRole.Serve(report)
}

// message is one line from the test process to its reporter.
type message struct {
	ID     int     // of a watch
	Watch  *watch  // nil ends the watch
	Footer *string // if set, the message is only this
}

type watch struct {
	Kind, Test string
	Fixture    json.RawMessage
}

// Watch asks the reporter to call fixture's AfterCrash if this process crashes before stop
// is called. The fixture's type must have been declared. stop may be called repeatedly,
// and is not nil even after an error.
func Watch(test string, fixture Fixture) (stop func(), err error) {
	data, err := json.Marshal(fixture)
	if err != nil {
		return func() {}, err
	}
	reporter.Lock()
	defer reporter.Unlock()
	reporter.watches++
	id := reporter.watches
	if err := reporter.ask(message{ID: id, Watch: &watch{reflect.TypeOf(fixture).String(), test, data}}); err != nil {
		return func() {}, fmt.Errorf("the process that reports crashes: %w", err)
	}
	return sync.OnceFunc(func() {
		reporter.Lock()
		defer reporter.Unlock()
		reporter.tell(message{ID: id})
	}), nil
}

// SetFooter sets the last line of a crash's report. It starts no reporter.
func SetFooter(text string) {
	reporter.Lock()
	defer reporter.Unlock()
	reporter.footer = text
	reporter.tell(message{Footer: &text})
}

// reporter is global, which also keeps the garbage collector from closing its pipes.
var reporter connection

type connection struct {
	sync.Mutex
	messages, replies *os.File // nil until the first watch
	err               error    // why there is no reporter any more
	watches           int
	footer            string
}

// tell sends m and does not wait. If the reporter has died, the next ask finds that out.
func (c *connection) tell(m message) {
	if c.messages != nil && c.err == nil {
		_ = json.NewEncoder(c.messages).Encode(m)
	}
}

// ask sends m, and returns once the reporter has acted on it. It starts the reporter if
// there is none.
func (c *connection) ask(m message) error {
	if c.messages == nil && c.err == nil {
		c.err = c.start()
		c.tell(message{Footer: &c.footer})
	}
	if c.err != nil {
		return c.err
	}
	c.tell(m)
	_ = c.replies.SetReadDeadline(time.Now().Add(replyTimeout)) // Windows pipes have none
	if _, err := c.replies.Read(make([]byte, 1)); err != nil {
		c.err = fmt.Errorf("it did not answer: %w", err)
	}
	return c.err
}

// start starts the reporter. Its pipes are not its standard streams, because other
// packages' init functions might use those.
func (c *connection) start() error {
	messagesIn, messages, err1 := os.Pipe()
	replies, repliesOut, err2 := os.Pipe()
	crashIn, crashOut, err3 := os.Pipe()
	for _, f := range []*os.File{messagesIn, repliesOut, crashIn, crashOut} {
		defer f.Close()
	}
	c.messages, c.replies = messages, replies
	cmd, err := reporterRole.Command()
	if err := errors.Join(err1, err2, err3, err); err != nil {
		return err
	}
	if err := reexec.PassFiles(cmd, messagesIn, repliesOut, crashIn, output); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	// Nobody waits for it: it outlives this process, and a waiting goroutine would look like a leak.
	return errors.Join(cmd.Process.Release(), debug.SetCrashOutput(crashOut, debug.CrashOptions{}))
}
