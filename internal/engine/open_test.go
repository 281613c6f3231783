package engine_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
)

func TestEachCallerOfOpenWaitsAsLongAsItsOwnContextLasts(t *testing.T) {
	t.Parallel()
	asked, answer := make(chan struct{}), make(chan struct{})
	noteAsked := sync.OnceFunc(func() { close(asked) })
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		noteAsked()
		<-answer
		w.Header().Set("Api-Version", "1.44")
		_, _ = w.Write([]byte(`{"ID": "slow"}`))
	}))
	defer slow.Close()
	open := func(ctx context.Context) <-chan error {
		result := make(chan error, 1)
		go func() {
			_, err := engine.Open(ctx, engine.Endpoint{Host: "tcp://" + slow.Listener.Addr().String()})
			result <- err
		}()
		return result
	}
	gaveUp := errors.New("this caller gave up")
	firstCtx, endFirst := context.WithCancelCause(t.Context())
	first := open(firstCtx)
	<-asked
	laterCtx, endLater := context.WithCancelCause(t.Context())
	later, patient := open(laterCtx), open(t.Context())

	endLater(gaveUp)
	laterErr := <-later
	endFirst(gaveUp)
	firstErr := <-first
	close(answer)
	if err := <-patient; err != nil || !errors.Is(firstErr, gaveUp) || !errors.Is(laterErr, gaveUp) {
		t.Errorf("the first caller got %v, a later one %v, and the one that waited %v", firstErr, laterErr, err)
	}
}
