package streams_test

import (
	"context"
	"errors"
	"io"
	"iter"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leaktest"
	"github.com/zukhruf-testing/zukhruf/streams"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

var errBroken = errors.New("the line broke")

// bubble runs a test under synctest, which also fails it if a goroutine is left.
func bubble(t *testing.T, test func(t *testing.T)) {
	t.Parallel()
	synctest.Test(t, test)
}

func wantState[T any](t *testing.T, s *streams.Source[T], want streams.State) {
	t.Helper()
	if got := s.State(); got != want {
		t.Errorf("the source is %s, want %s", got, want)
	}
}

func drain(seq iter.Seq2[int, error]) (chunks []int, last error) {
	for chunk, err := range seq {
		if last = err; err == nil {
			chunks = append(chunks, chunk)
		}
	}
	return chunks, last
}

func TestAClosedSourceDrainsAndTakesNoMore(t *testing.T) {
	bubble(t, func(t *testing.T) {
		s := streams.NewSource[int](t)
		wantState(t, s, streams.Open)
		expect.NoError(t, s.Enqueue(1, 2), s.Close())
		if s.Enqueue(3) == nil || s.Close() == nil {
			t.Error("a closed source took more")
		}
		if got, err := drain(s.All(t.Context())); err != nil || !slices.Equal(got, []int{1, 2}) {
			t.Errorf("got %v, %v", got, err)
		}
		expect.NoError(t, s.Error(errBroken), s.Cleanup(t.Context()))
		wantState(t, s, streams.Closed)
	})
}

func TestAnErrorDropsUnreadChunksEvenAfterClose(t *testing.T) {
	bubble(t, func(t *testing.T) {
		s := streams.NewSource[int](t)
		expect.NoError(t, s.Enqueue(1), s.Close(), s.Error(errBroken), s.Error(io.ErrClosedPipe))
		if got, err := drain(s.All(t.Context())); got != nil || !errors.Is(err, errBroken) {
			t.Errorf("got %v, %v", got, err)
		}
		wantState(t, s, streams.Errored)
	})
}

func TestAnErrorThatLooksLikeSuccessIsRefused(t *testing.T) {
	bubble(t, func(t *testing.T) {
		s := streams.NewSource[int](t)
		if s.Error(nil) == nil || s.Error(io.EOF) == nil {
			t.Error("it was accepted")
		}
		wantState(t, s, streams.Open)
	})
}

func TestLeavingTheLoopCancelsTheSourceForGood(t *testing.T) {
	bubble(t, func(t *testing.T) {
		s := streams.NewSource[int](t)
		expect.NoError(t, s.Enqueue(1, 2))
		for range s.All(t.Context()) {
			break
		}
		expect.NoError(t, s.Error(errBroken), s.Cleanup(t.Context()))
		wantState(t, s, streams.Cancelled)
		if s.Enqueue(3) == nil {
			t.Error("a cancelled source took a chunk")
		}
	})
}

func TestABlockedLoopEndsWithItsContextOrWithCleanup(t *testing.T) {
	for _, by := range []string{"context", "cleanup"} {
		t.Run(by, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				s := streams.NewSource[int](t)
				var err error
				go func() { _, err = drain(s.All(ctx)) }()
				synctest.Wait()
				if by == "context" {
					cancel()
				} else {
					expect.NoError(t, s.Cleanup(ctx))
				}
				synctest.Wait()
				if !errors.Is(err, streams.ErrCancelled) || errors.Is(err, context.Canceled) != (by == "context") {
					t.Errorf("got %v", err)
				}
				wantState(t, s, streams.Cancelled)
			})
		})
	}
}

func TestASecondConsumerIsRefusedAndDoesNoHarm(t *testing.T) {
	bubble(t, func(t *testing.T) {
		s := streams.NewSource[[]byte](t)
		expect.NoError(t, s.Enqueue([]byte("mine")), s.Close())
		first, second := streams.Body(t.Context(), s), streams.Body(t.Context(), s)
		_, bodyErr := io.ReadAll(second)
		_, readerErr := streams.NewReader(t, s.All).Next(t.Context())
		if !errors.Is(bodyErr, streams.ErrTaken) || !errors.Is(readerErr, streams.ErrTaken) {
			t.Errorf("got %v and %v", bodyErr, readerErr)
		}
		expect.NoError(t, second.Close())
		if got, err := io.ReadAll(first); string(got) != "mine" {
			t.Errorf("got %q, %v", got, err)
		}
	})
}
