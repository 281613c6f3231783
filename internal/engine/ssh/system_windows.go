package ssh

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"syscall"
)

// supported keeps every other function here from being called.
func supported() error {
	return errors.New("ssh:// engines need OpenSSH's connection sharing, which its Windows port lacks; run the tests in WSL, or use tcp:// with TLS")
}

func detached() *syscall.SysProcAttr               { return nil }
func ownedByUser(fs.FileInfo) bool                 { return false }
func refusedOrBusy(error) bool                     { return false }
func socketPair() (*net.UnixConn, *os.File, error) { return nil, nil, supported() }
