package streams_test

import (
	"context"
	"errors"
	"io"
	"iter"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/streams"
)

// counter is an endless producer that records how far it ran.
type counter struct{ produced, stopped int }

func (c *counter) all(context.Context) iter.Seq2[int, error] {
	return func(yield func(int, error) bool) {
		defer func() { c.stopped++ }()
		for c.produced++; yield(c.produced, nil); c.produced++ {
		}
	}
}

type closer struct {
	io.Reader
	close func() error
}

func (c closer) Close() error { return c.close() }

func TestAReaderNeverReadsAheadAndStopsItsProducerOnce(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var c counter
		r := streams.NewReader(t, c.all)
		for read := range 3 {
			if synctest.Wait(); c.produced != read {
				t.Fatalf("%d chunks were produced for %d reads", c.produced, read)
			}
			if got, err := r.Next(t.Context()); got != read+1 {
				t.Fatalf("got %d, %v", got, err)
			}
		}
		expect.NoError(t, r.Cleanup(t.Context()), r.Cleanup(t.Context()))
		if want := (counter{produced: 3, stopped: 1}); c != want {
			t.Errorf("got %+v, want %+v", c, want)
		}
	})
}

func TestANextThatGivesUpLosesNothing(t *testing.T) {
	bubble(t, func(t *testing.T) {
		s := streams.NewSource[int](t)
		r := streams.NewReader(t, s.All)
		for range 2 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			if _, err := r.Next(ctx); !errors.Is(err, context.DeadlineExceeded) {
				t.Fatalf("got %v", err)
			}
		}
		expect.NoError(t, s.Enqueue(1, 2))
		if got, err := r.Next(t.Context()); got != 1 {
			t.Errorf("got %d, %v", got, err)
		}
		if synctest.Wait(); s.Len() != 1 {
			t.Errorf("%d chunks are left, want 1", s.Len())
		}
	})
}

func TestCollectingKeepsDeliveredChunksAndSaysHowTheStreamEnded(t *testing.T) {
	for name, failure := range map[string]error{"completed": nil, "failed": errBroken} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				s := streams.NewSource[int](t)
				r := streams.NewReader(t, s.All)
				expect.NoError(t, s.Enqueue(1, 2))
				time.AfterFunc(time.Second, func() { _ = s.Close() })
				end := io.EOF
				if failure != nil {
					end = failure
					time.AfterFunc(time.Millisecond, func() { _ = s.Error(failure) })
				}
				got, err := r.CollectUntilError(t.Context())
				if err != nil || !slices.Equal(got.Chunks, []int{1, 2}) || !errors.Is(got.Err, failure) {
					t.Errorf("got %+v, %v", got, err)
				}
				if _, err := r.Next(t.Context()); !errors.Is(err, end) {
					t.Errorf("a read after the end gave %v", err)
				}
				expect.NoError(t, r.Cleanup(t.Context()))
				if s.State() == streams.Cancelled {
					t.Error("a finished stream was cancelled")
				}
			})
		})
	}
}

func TestAnInterruptedCollectionIsNotAFailedStream(t *testing.T) {
	bubble(t, func(t *testing.T) {
		s := streams.NewSource[int](t)
		expect.NoError(t, s.Enqueue(1))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		got, err := streams.NewReader(t, s.All).CollectUntilError(ctx)
		if !errors.Is(err, context.DeadlineExceeded) || got.Err != nil || !slices.Equal(got.Chunks, []int{1}) {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}

func TestCleanupEndsEveryBlockedReadAndCancelsTheSource(t *testing.T) {
	for name, reads := range map[string]int{"never read": 0, "blocked": 3} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				s := streams.NewSource[int](t)
				r := streams.NewReader(t, s.All)
				errs := make([]error, reads)
				for i := range errs {
					go func() { _, errs[i] = r.Next(t.Context()) }()
				}
				synctest.Wait()
				expect.NoError(t, r.Cleanup(t.Context()))
				wantState(t, s, streams.Cancelled)
				synctest.Wait()
				for _, err := range errs {
					if !errors.Is(err, streams.ErrCancelled) {
						t.Errorf("got %v", err)
					}
				}
			})
		})
	}
}

func TestABodyReaderKeepsBytesThatComeWithTheError(t *testing.T) {
	bubble(t, func(t *testing.T) {
		body := iotest.DataErrReader(io.MultiReader(strings.NewReader("last"), iotest.ErrReader(errBroken)))
		got, err := streams.NewBodyReader(t, io.NopCloser(body)).CollectUntilError(t.Context())
		if err != nil || len(got.Chunks) != 1 || string(got.Chunks[0]) != "last" || !errors.Is(got.Err, errBroken) {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}

func TestABodyReaderKeepsALargeChunkOfASourceWhole(t *testing.T) {
	bubble(t, func(t *testing.T) {
		s := streams.NewSource[[]byte](t)
		expect.NoError(t, s.Enqueue(make([]byte, 1<<20)))
		if got, err := streams.NewBodyReader(t, streams.Body(t.Context(), s)).Next(t.Context()); len(got) != 1<<20 {
			t.Errorf("got %d bytes, %v", len(got), err)
		}
	})
}

func TestAFailedCloseIsReportedOnceBesideTheTestsOwnFailure(t *testing.T) {
	t.Parallel()
	closes := 0
	var r *streams.Reader[[]byte]
	spytest.Fails(t, func(t testing.TB) {
		r = streams.NewBodyReader(t, closer{close: func() error { closes++; return errBroken }})
		t.Fatal("the test's own failure")
	}, "the test's own failure", "cleaning up a stream reader: the line broke")
	if err := r.Cleanup(t.Context()); err != nil || closes != 1 {
		t.Errorf("got %v after %d closes", err, closes)
	}
}

func TestGoTestShowsAProducerThatWillNotStop(t *testing.T) {
	t.Parallel()
	childtest.Fails(t, childtest.Command(t, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			release := make(chan error)
			t.Cleanup(func() { close(release) })
			streams.NewBodyReader(t, closer{close: func() error { return <-release }})
		})
	}), "cleaning up a stream reader: streams: the producer is still running")
}
