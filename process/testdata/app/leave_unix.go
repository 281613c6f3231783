//go:build unix

package main

import (
	"log"
	"syscall"
)

// leave moves this process out of its "group" or its "session".
func leave(what string) {
	var err error
	if what == "group" {
		err = syscall.Setpgid(0, 0)
	} else {
		_, err = syscall.Setsid()
	}
	if err != nil {
		log.Fatal(err)
	}
}
