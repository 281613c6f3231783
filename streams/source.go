// Package streams gives a test both ends of a stream, one chunk at a time.
//
// A [Source] is a producer whose chunks the test supplies. The code under test
// consumes it as an iterator ([Source.All]) or as an [io.ReadCloser] ([Body]).
// A [Reader] is a consumer that takes a chunk only when the test asks for one.
// Both work inside a [testing/synctest] bubble.
package streams

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"sync"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/fixture/acquire"
)

// State says whether a [Source] has ended, and how.
type State string

// The states of a [Source].
const (
	Open      State = "open"      // it takes chunks
	Closed    State = "closed"    // the test closed it; queued chunks can still be read
	Errored   State = "errored"   // the test failed it
	Cancelled State = "cancelled" // its consumer stopped before the end, or it was cleaned up
)

var (
	// ErrCancelled ends the reads of a cancelled [Source] or of a [Reader] that
	// was cleaned up.
	ErrCancelled = errors.New("streams: the stream was cancelled")
	// ErrTaken is what a second consumer of a [Source] reads.
	ErrTaken = errors.New("streams: the source already has a consumer")
)

// Source is a stream whose chunks the test supplies. It has one consumer. Any
// goroutine may call its methods, and none of them blocks.
type Source[T any] struct {
	mu       sync.Mutex
	state    State
	queue    []T
	end      error           // what a read gets after the queue: nil while open
	consumer context.Context // nil until there is one
	changed  chan struct{}   // closed and replaced at each change
}

// NewSource returns an open source, which is cancelled when the test ends.
func NewSource[T any](t testing.TB) *Source[T] {
	t.Helper()
	s := &Source[T]{state: Open, changed: make(chan struct{})}
	acquire.Cleanup(t, "a stream source", s.Cleanup)
	return s
}

// Enqueue queues chunks for the consumer, and fails unless the source is open.
// Byte slices are copied, so the caller may reuse them.
func (s *Source[T]) Enqueue(chunks ...T) error {
	s.lock()
	defer s.mu.Unlock()
	if s.state != Open {
		return fmt.Errorf("streams: cannot enqueue: the source is %s", s.state)
	}
	for _, chunk := range chunks {
		if data, ok := any(&chunk).(*[]byte); ok {
			*data = bytes.Clone(*data)
		}
		s.queue = append(s.queue, chunk)
	}
	s.notify()
	return nil
}

// Close completes the stream after the queued chunks, and fails unless the
// source is open.
func (s *Source[T]) Close() error {
	s.lock()
	defer s.mu.Unlock()
	if s.state != Open {
		return fmt.Errorf("streams: cannot close: the source is %s", s.state)
	}
	s.state, s.end = Closed, io.EOF
	s.notify()
	return nil
}

// Error fails the stream with err and drops its unread chunks, even after
// Close. It does nothing to a stream that is already over for its consumer.
// It refuses nil and [io.EOF], which a consumer would take for success.
func (s *Source[T]) Error(err error) error {
	if err == nil || err == io.EOF { //nolint:errorlint // Only io.EOF itself means success.
		return fmt.Errorf("streams: a source cannot fail with %v: use Close, or io.ErrUnexpectedEOF", err) //nolint:errorlint // It is quoted, not a cause.
	}
	s.lock()
	defer s.mu.Unlock()
	s.abort(Errored, err)
	return nil
}

// State returns the source's present state.
func (s *Source[T]) State() State {
	s.lock()
	defer s.mu.Unlock()
	return s.state
}

// Len returns the number of chunks that the consumer has not finished reading.
func (s *Source[T]) Len() int {
	s.lock()
	defer s.mu.Unlock()
	return len(s.queue)
}

// Cleanup cancels the source, unless it is over, and so ends a blocked read.
func (s *Source[T]) Cleanup(context.Context) error {
	s.cancel()
	return nil
}

// All makes the caller the source's consumer. The sequence yields each chunk,
// and then the error if the stream fails. Leaving the loop early cancels the
// source, and so does the end of ctx.
func (s *Source[T]) All(ctx context.Context) iter.Seq2[T, error] {
	taken := s.claim(ctx)
	return func(yield func(T, error) bool) {
		if taken != nil {
			yield(*new(T), taken)
			return
		}
		defer s.cancel()
		for {
			var chunk T
			err := s.take(func(head *T) bool { chunk = *head; return true })
			if err == io.EOF || !yield(chunk, err) || err != nil { //nolint:errorlint // A wrapped io.EOF is a failure.
				return
			}
		}
	}
}

func (s *Source[T]) claim(ctx context.Context) error {
	s.lock()
	defer s.mu.Unlock()
	if s.consumer != nil {
		return ErrTaken
	}
	s.consumer = ctx
	return nil
}

// take waits for a chunk and passes it to consume, which reports whether it has
// used all of it. At the end of the stream, take returns io.EOF or the stream's
// error.
func (s *Source[T]) take(consume func(head *T) (finished bool)) error {
	s.lock()
	defer s.mu.Unlock()
	for len(s.queue) == 0 {
		if s.end != nil {
			return s.end
		}
		changed, done := s.changed, s.consumer.Done()
		s.mu.Unlock()
		select {
		case <-changed:
		case <-done:
		}
		s.lock()
	}
	if consume(&s.queue[0]) {
		clear(s.queue[:1])
		s.queue = s.queue[1:]
	}
	return nil
}

func (s *Source[T]) cancel() {
	s.lock()
	defer s.mu.Unlock()
	s.abort(Cancelled, ErrCancelled)
}

// lock locks s.mu, and cancels the source if the consumer's context has ended.
// Checking here keeps the state current without a goroutine to watch the
// context.
func (s *Source[T]) lock() {
	s.mu.Lock()
	if s.consumer != nil && s.consumer.Err() != nil {
		s.abort(Cancelled, fmt.Errorf("%w: %w", ErrCancelled, context.Cause(s.consumer)))
	}
}

func (s *Source[T]) abort(state State, err error) {
	if s.state == Open || len(s.queue) > 0 {
		s.state, s.end, s.queue = state, err, nil
		s.notify()
	}
}

func (s *Source[T]) notify() {
	close(s.changed)
	s.changed = make(chan struct{})
}
