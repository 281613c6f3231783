package streams

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/fixture/acquire"
)

const (
	// stopTimeout is how long the test's cleanup waits for a producer that was told to
	// stop.
	stopTimeout = 10 * time.Second
	// readSize is the largest chunk that a Reader takes from a body that [Body] did
	// not make.
	readSize = 64 << 10
)

// Reader consumes a stream one chunk at a time, and never reads ahead: the
// producer runs only as far as the chunk that was asked for. Any goroutine may
// call its methods.
type Reader[T any] struct {
	cancel    context.CancelFunc
	cancelled <-chan struct{}
	requests  chan struct{} // each value lets the producer run to its next chunk
	steps     chan step[T]
	stopped   chan struct{} // closed when the producer has returned

	readLock  chan struct{} // a lock, held during a read; waiting for a sync.Mutex would stall a synctest bubble
	requested bool          // the producer is working on a chunk, perhaps for a read that timed out
	last      *step[T]      // how the stream ended

	closeOnce sync.Once
	closeBody func() error
	closed    chan error // gives closeBody's result once, then nil
}

// step is a chunk, or the end of the stream with its error if it failed.
type step[T any] struct {
	chunk T
	end   bool
	err   error
}

// Result is the rest of a stream.
type Result[T any] struct {
	Chunks []T
	Err    error // the error that the stream failed with, or nil if it completed
}

// NewReader returns a reader of the sequence that open returns, such as
// [Source.All]. The first error in the sequence ends it.
//
// An iterator cannot be interrupted from outside. So NewReader calls open at
// once with a context that ends at cleanup, and a sequence that blocks must
// watch that context.
func NewReader[T any](t testing.TB, open func(context.Context) iter.Seq2[T, error]) *Reader[T] {
	t.Helper()
	return newReader(t, open, func() error { return nil })
}

// NewBodyReader returns a reader whose chunks are the results of body's Reads,
// of at most 64 KiB, or the whole chunks of a [Body]. Cleanup closes body, once.
func NewBodyReader(t testing.TB, body io.ReadCloser) *Reader[[]byte] {
	t.Helper()
	if body == nil {
		t.Fatal("streams: the body is nil")
	}
	return newReader(t, func(context.Context) iter.Seq2[[]byte, error] { return chunksOf(body) }, body.Close)
}

func chunksOf(r io.Reader) iter.Seq2[[]byte, error] {
	buffer := make([]byte, readSize)
	read := func() ([]byte, error) {
		n, err := r.Read(buffer)
		return bytes.Clone(buffer[:n]), err
	}
	if ours, ok := r.(*body); ok {
		read = func() ([]byte, error) { return ours.next(math.MaxInt) }
	}
	return func(yield func([]byte, error) bool) {
		for {
			chunk, err := read()
			if len(chunk) > 0 && !yield(chunk, nil) || err == io.EOF { //nolint:errorlint // A wrapped io.EOF is a failure.
				return
			}
			if err != nil {
				yield(nil, err)
				return
			}
		}
	}
}

func newReader[T any](t testing.TB, open func(context.Context) iter.Seq2[T, error], closeBody func() error) *Reader[T] {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	r := &Reader[T]{
		cancel: cancel, cancelled: ctx.Done(), closeBody: closeBody,
		requests: make(chan struct{}, 1), steps: make(chan step[T], 1), stopped: make(chan struct{}),
		readLock: make(chan struct{}, 1), closed: make(chan error, 1),
	}
	r.readLock <- struct{}{}
	go r.produce(open(ctx))
	acquire.CleanupWithin(t, "a stream reader", stopTimeout, r.Cleanup)
	return r
}

// produce runs the sequence, and sends one step for each request.
func (r *Reader[T]) produce(seq iter.Seq2[T, error]) {
	defer close(r.stopped)
	if !r.awaitRequest() {
		return
	}
	last := step[T]{end: true, err: errors.New("streams: the producer ended its goroutine, as t.Fatal does")}
	defer func() {
		select {
		case r.steps <- last:
		case <-r.cancelled:
		}
	}()
	for chunk, err := range seq {
		if err != nil {
			last.err = err
			return
		}
		r.steps <- step[T]{chunk: chunk}
		if !r.awaitRequest() {
			break
		}
	}
	last.err = nil
}

func (r *Reader[T]) awaitRequest() bool {
	select {
	case <-r.requests:
		return !r.isCancelled()
	case <-r.cancelled:
		return false
	}
}

func (r *Reader[T]) isCancelled() bool {
	select {
	case <-r.cancelled:
		return true
	default:
		return false
	}
}

// Next returns the next chunk. At the end of the stream it returns [io.EOF], or
// the error that the stream failed with, and does so again on each call.
//
// If ctx ends first, nothing is lost: the next call gets the awaited chunk.
func (r *Reader[T]) Next(ctx context.Context) (T, error) {
	s, err := r.next(ctx)
	switch {
	case err != nil:
		return s.chunk, err
	case s.end && s.err == nil:
		return s.chunk, io.EOF
	}
	return s.chunk, s.err
}

// CollectUntilError reads the rest of the stream. The stream's own failure is
// part of the result. The error is set only if ctx or cleanup interrupted the
// reading, and the result then holds the chunks read so far.
func (r *Reader[T]) CollectUntilError(ctx context.Context) (Result[T], error) {
	var result Result[T]
	for {
		s, err := r.next(ctx)
		if err != nil || s.end {
			result.Err = s.err
			return result, err
		}
		result.Chunks = append(result.Chunks, s.chunk)
	}
}

func (r *Reader[T]) next(ctx context.Context) (step[T], error) {
	if _, err := await(ctx, r, r.readLock); err != nil {
		return step[T]{}, err
	}
	defer func() { r.readLock <- struct{}{} }()
	if r.last != nil {
		return *r.last, nil
	}
	if !r.requested {
		r.requested = true
		r.requests <- struct{}{}
	}
	s, err := await(ctx, r, r.steps)
	if err != nil {
		return step[T]{}, err
	}
	// A cancelled producer may still yield a chunk or an error. Do not report that
	// as part of the stream.
	if r.isCancelled() {
		return step[T]{}, ErrCancelled
	}
	r.requested = false
	if s.end {
		r.last = &s
	}
	return s, nil
}

// await receives from c, unless ctx has ended or the reader is cleaned up.
func await[V, T any](ctx context.Context, r *Reader[T], c <-chan V) (value V, err error) {
	if ctx.Err() == nil && !r.isCancelled() {
		select {
		case value = <-c:
			return value, nil
		case <-ctx.Done():
		case <-r.cancelled:
		}
	}
	if r.isCancelled() {
		return value, ErrCancelled
	}
	return value, fmt.Errorf("streams: waiting for a chunk: %w", context.Cause(ctx))
}

// Cleanup ends blocked reads with [ErrCancelled], stops the producer and waits
// for it to return. A body's failure to close is returned once.
func (r *Reader[T]) Cleanup(ctx context.Context) error {
	r.cancel()
	r.closeOnce.Do(func() {
		// Close blocks on some bodies until a Read returns, so it runs in a goroutine
		// that ctx can abandon.
		go func() {
			err := r.closeBody()
			<-r.stopped
			r.closed <- err
			close(r.closed)
		}()
	})
	select {
	case err := <-r.closed:
		return err
	case <-ctx.Done():
		return fmt.Errorf("streams: the producer is still running, though it was told to stop: %w", context.Cause(ctx))
	}
}
