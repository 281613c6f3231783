package service_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// A bubble fails if a goroutine outlives it, and its clock makes the timeout instant.
func TestInProcessConnectionsKeepTheLimitsAndEndWithClose(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		rt, err := service.New(notesDefinition(), service.Options{})
		if err != nil {
			t.Fatal(err)
		}
		response, err := rt.HTTPClient().Get("https://notes.invalid/__admin/health")
		if err != nil || response.StatusCode != http.StatusOK {
			t.Fatal(response, err)
		}
		_, _ = io.Copy(io.Discard, response.Body) // which leaves the connection idle
		response.Body.Close()

		conn, err := rt.DialContext(t.Context(), "", "")
		if err != nil {
			t.Fatal(err)
		}
		began := time.Now()
		_, _ = io.WriteString(conn, "POST /__admin/clock HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{")
		if reply, err := io.ReadAll(conn); err != nil || !strings.HasPrefix(string(reply), "HTTP/1.1 408") || time.Since(began) < 30*time.Second {
			t.Errorf("half a body got %q, %v after %v", reply, err, time.Since(began))
		}

		if err := rt.Close(); err != nil {
			t.Fatal(err)
		}
		if _, err := rt.DialContext(t.Context(), "", ""); !errors.Is(err, service.ErrEnded) {
			t.Errorf("a dial after Close got %v", err)
		}
	})
}
