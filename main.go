package zukhruf

import (
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/fixture/standalonetb"
	"github.com/zukhruf-testing/zukhruf/internal/sys/crash"
)

// Main runs setup, then the package's tests, then the cleanups of whatever
// setup acquired, and returns the status to exit with. If setup fails, no test
// runs. With go test -list, setup does not run.
//
//	var cache *docker.Service
//
//	func TestMain(m *testing.M) {
//		os.Exit(zukhruf.Main(m, func(t testing.TB) {
//			cache = docker.Default(t).Serve(t, docker.Options{Image: "redis:8", Port: 6379})
//		}))
//	}
//
// Unlike the rest of a TestMain, setup is seen by the test cache: a change to
// what it reads, such as DOCKER_HOST or a migrations folder, runs the tests again.
func Main(m *testing.M, setup func(testing.TB)) (status int) {
	if !flag.Parsed() {
		flag.Parse()
	}
	if flag.Lookup("test.list").Value.String() != "" {
		return m.Run()
	}
	o := standalonetb.Options{Name: crash.PackageTest, Output: os.Stdout, Verbose: testing.Verbose()}
	if timeout, _ := time.ParseDuration(flag.Lookup("test.timeout").Value.String()); timeout > 0 {
		o.Deadline = time.Now().Add(timeout)
	}
	t := standalonetb.New(o)
	defer func() {
		if t.Finish(); t.Failed() {
			status = max(status, 1)
		}
	}()
	saveInputs := logInputs(m, func() { t.Call(func() { setup(t) }) })
	switch {
	case t.Failed():
		fmt.Fprintln(os.Stdout, "FAIL: the package's setup failed, so no test ran")
		return 1
	case t.Skipped():
		return 0
	}
	if status = m.Run(); status != 0 {
		t.Fail() // so that cleanups show output, and keep what they are asked to
	} else if err := saveInputs(); err != nil {
		t.Errorf("telling go test what the setup read: %v", err)
	}
	return status
}
