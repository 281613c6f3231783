package supervisor

import (
	"strings"
	"testing"
)

func TestWindowsIsRefusedWithAWayOut(t *testing.T) {
	t.Parallel()
	_, err := supervise("windows", nil)
	if err == nil || !strings.Contains(err.Error(), "Windows is not supported") || !strings.Contains(err.Error(), "Use plain go test") {
		t.Errorf("got %v", err)
	}
}
