package engine_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/fixture/acquire"
)

func TestAnEngineIsBlamedForALostConnectionButNotForTheTestsDeadline(t *testing.T) {
	t.Parallel()
	ctx, reachDeadline := context.WithCancelCause(t.Context())
	defer reachDeadline(nil)
	fake := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/containers/") {
			reachDeadline(acquire.ErrDeadline)
			<-r.Context().Done()
			return
		}
		w.Header().Set("Api-Version", "1.44")
		fmt.Fprint(w, "{}")
	}))
	defer fake.Close()
	e, err := engine.Open(ctx, engine.Endpoint{Host: "tcp://" + fake.Listener.Addr().String()})
	if err != nil {
		t.Fatal(err)
	}
	inspect := func(ctx context.Context) error {
		_, err := e.API().ContainerInspect(ctx, "any", client.ContainerInspectOptions{})
		return e.Explain(ctx, err)
	}

	if err := inspect(ctx); !errors.Is(err, acquire.ErrDeadline) || strings.Contains(err.Error(), "stopped answering") {
		t.Errorf("at the test's deadline, the error is: %v", err)
	}
	fake.Close()
	if err := inspect(t.Context()); err == nil || !strings.Contains(err.Error(), "stopped answering") {
		t.Errorf("with the engine gone, the error is: %v", err)
	}
}
