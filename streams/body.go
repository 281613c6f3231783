package streams

import (
	"context"
	"io"
	"math"
)

// Body makes the caller the source's consumer, in the form of a request or
// response body. A Read never spans two chunks, and skips empty ones. Closing
// the body before its end cancels the source, and so does the end of ctx.
//
// [io.Copy] writes each chunk whole, and flushes after it where the writer is a
// [net/http.Flusher], so that a handler's client gets each chunk at once.
func Body(ctx context.Context, source *Source[[]byte]) io.ReadCloser {
	return &body{source: source, claimErr: source.claim(ctx)}
}

type body struct {
	source   *Source[[]byte]
	claimErr error // ErrTaken if the source already had a consumer
}

// next returns from 1 to limit bytes of one chunk.
func (b *body) next(limit int) (part []byte, err error) {
	for err = b.claimErr; err == nil && len(part) == 0; {
		err = b.source.take(func(head *[]byte) bool {
			n := min(limit, len(*head))
			part, *head = (*head)[:n], (*head)[n:]
			return len(*head) == 0
		})
	}
	return part, err
}

func (b *body) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	part, err := b.next(len(p))
	return copy(p, part), err
}

func (b *body) WriteTo(w io.Writer) (total int64, err error) {
	for {
		chunk, err := b.next(math.MaxInt)
		if err == io.EOF { //nolint:errorlint // A wrapped io.EOF is a failure.
			return total, nil
		} else if err != nil {
			return total, err
		}
		n, err := w.Write(chunk)
		total += int64(n)
		if err != nil {
			return total, err
		}
		if flusher, ok := w.(interface{ Flush() }); ok {
			flusher.Flush()
		}
	}
}

func (b *body) Close() error {
	if b.claimErr == nil {
		b.source.cancel()
	}
	return nil
}
