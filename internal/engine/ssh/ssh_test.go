//go:build unix

package ssh_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/engine/ssh"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

// These tests cover what a real ssh does not do on request. Those against a
// real sshd are in integration/enginetests.

// standIn puts an ssh on PATH that runs script for each login, and returns the
// folder that the script has as $here.
func standIn(t *testing.T, script string) string {
	dir := t.TempDir()
	const onlyMasters = `case " $* " in *" ControlMaster=yes "*) ;; *) exit 255 ;; esac`
	text := fmt.Sprintf("#!/bin/sh\n"+onlyMasters+"\nhere='%s'\nprintf '%%s\\n' \"$@\" >\"$here/args\"\n%s\n", dir, script)
	if err := os.WriteFile(filepath.Join(dir, "ssh"), []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	t.Setenv("XDG_STATE_HOME", dir)
	return dir
}

func logIn(ctx context.Context, url string) error {
	host, err := ssh.New(url)
	if err != nil {
		return err
	}
	defer host.Close()
	return host.Login(ctx)
}

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestAMissingSSHIsNamed(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	expect.ErrorContains(t, logIn(t.Context(), "ssh://host"), "needs OpenSSH's client")
}

func TestARefusalCarriesWhatSSHPrintedAndTheURLStaysText(t *testing.T) {
	dir := standIn(t, `echo 'Connection refused' >&2; exit 255`)
	expect.ErrorContains(t, logIn(t.Context(), "ssh://a%20b@-oHost:2222"), "exit status 255: Connection refused")
	if args := read(t, dir+"/args"); !strings.HasPrefix(args, "-l\na b\n-p\n2222\n") || !strings.HasSuffix(args, "\n--\n-oHost\n") {
		t.Errorf("ssh got the arguments\n%s", args)
	}
}

func TestALoginThatTheServerDroppedIsTriedAgain(t *testing.T) {
	standIn(t, `if mkdir "$here/once" 2>&-; then echo 'kex_exchange_identification: Connection closed'; else echo 'second try'; fi >&2; exit 255`)
	expect.ErrorContains(t, logIn(t.Context(), "ssh://host"), "second try")
}

func TestTheSocketFitsMacOSWhateverTheTemporaryFolder(t *testing.T) {
	dir := standIn(t, "exit 1")
	for _, temp := range []string{os.TempDir(), filepath.Join(dir, strings.Repeat("long", 20)), "/tmp/100%d"} {
		t.Setenv("TMPDIR", temp)
		expect.ErrorContains(t, logIn(t.Context(), "ssh://host"), "exit status 1")
		_, socket, _ := strings.Cut(read(t, dir+"/args"), "\n-S\n")
		socket, _, _ = strings.Cut(socket, "\n")
		const added = 17 // by ssh, while it makes the socket
		if len(socket)+added >= 104 || strings.Contains(socket, "%") {
			t.Errorf("with TMPDIR=%s the socket is %s", temp, socket)
		}
	}
}

func TestAnSSHThatIgnoresSIGTERMIsStillEnded(t *testing.T) {
	dir := standIn(t, `trap '' TERM
mkfifo "$here/alive"
exec 4<>"$here/alive"
for word; do [ "$previous" != -S ] || touch "$word"; previous=$word; done
exec sleep 60`)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	host, err := ssh.New("ssh://host")
	if err == nil {
		err = host.Login(ctx)
	}
	if err != nil {
		t.Fatal(err)
	}
	host.Close()
	err = async.Timebox(ctx, func(context.Context) error {
		fifo, err := os.OpenFile(dir+"/alive", os.O_WRONLY|syscall.O_NONBLOCK, 0)
		if errors.Is(err, syscall.ENXIO) { // it has no reader
			return nil
		}
		return errors.Join(errors.New("ssh still runs"), err, fifo.Close())
	}, async.Options{Interval: 5 * time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
}
