package leaktest_test

import (
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/testing/leaktest"
)

func older(stop chan struct{}) { <-stop }
func newer(stop chan struct{}) { <-stop }

func TestOnlyANewGoroutineThatStaysIsALeak(t *testing.T) {
	stopOlder, stopNewer := make(chan struct{}), make(chan struct{})
	defer close(stopOlder)
	go older(stopOlder)
	check := leaktest.Start()
	go newer(stopNewer)
	if err := check(); err == nil || !strings.Contains(err.Error(), ".newer") || strings.Contains(err.Error(), ".older") {
		t.Errorf("want only the newer goroutine, got: %v", err)
	}
	close(stopNewer)
	if err := check(); err != nil {
		t.Error(err)
	}
}
