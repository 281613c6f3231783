//go:build linux && engine && testbed

package run_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/relaytest"
)

// The testbed runs as root, which could delete anything, so the subject runs as nobody.
func TestADirectoryIsRemovedAfterRootWroteToIt(t *testing.T) {
	t.Parallel()
	const nobody = 65534
	for _, order := range []string{"pass", "exit"} {
		// The first listing fails, as it does on a real engine when an image is removed meanwhile.
		var listed atomic.Bool
		host := relaytest.Start(t, eng.API().Dialer(), func(w http.ResponseWriter, r *http.Request, engine http.Handler) {
			if strings.HasSuffix(r.URL.Path, "/images/json") && !listed.Swap(true) {
				http.Error(w, "failed to read config content", http.StatusNotFound)
				return
			}
			engine.ServeHTTP(w, r)
		})
		u := newUser(t, "DOCKER_HOST="+host, "SUBJECT_AS_ROOT=1")
		p := u.prepare(direct("TestHold"))
		socket := strings.TrimPrefix(host, "unix://")
		for _, path := range []string{socket, filepath.Dir(socket), u.state, p.dir, filepath.Dir(p.dir)} {
			expect.NoError(t, os.Chown(path, nobody, nobody))
		}
		p.Dir, p.SysProcAttr.Credential = p.dir, &syscall.Credential{Uid: nobody, Gid: nobody}
		p.start().held().order(order)
		if status := p.wait(); order == "pass" && status != 0 {
			t.Errorf("the status is %d", status)
		}
		p.wantGone()
		u.wantNoRecords()
	}
}
