package streams_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"

	"github.com/zukhruf-testing/zukhruf/httpserver"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/streams"
)

func TestAReadNeverSpansTwoChunks(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(r *rapid.T) {
		chunks := rapid.SliceOf(rapid.SliceOf(rapid.Byte())).Draw(r, "chunks")
		s := streams.NewSource[[]byte](t)
		expect.NoError(t, s.Enqueue(chunks...), s.Close())
		body := streams.Body(t.Context(), s)
		for _, rest := range chunks {
			for len(rest) > 0 {
				p := make([]byte, rapid.IntRange(1, 16).Draw(r, "size"))
				want := rest[:min(len(p), len(rest))]
				if n, err := body.Read(p); err != nil || !bytes.Equal(p[:n], want) {
					r.Fatalf("read %v, %v, want %v", p[:n], err, want)
				}
				rest = rest[len(want):]
			}
		}
		if _, err := body.Read(make([]byte, 1)); !errors.Is(err, io.EOF) || body.Close() != nil || s.State() != streams.Closed {
			r.Fatalf("ended with %v, and the source is %s", err, s.State())
		}
	})
}

func TestAnEnqueuedBufferCanBeReused(t *testing.T) {
	bubble(t, func(t *testing.T) {
		s, buffer := streams.NewSource[[]byte](t), []byte("a")
		expect.NoError(t, s.Enqueue(buffer))
		buffer[0] = 'b'
		expect.NoError(t, s.Enqueue(buffer), s.Close())
		if got, err := io.ReadAll(streams.Body(t.Context(), s)); string(got) != "ab" {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func TestClosingABodyEndsItsBlockedRead(t *testing.T) {
	bubble(t, func(t *testing.T) {
		s := streams.NewSource[[]byte](t)
		body := streams.Body(t.Context(), s)
		var err error
		go func() { _, err = body.Read(make([]byte, 1)) }()
		synctest.Wait()
		expect.NoError(t, body.Close())
		synctest.Wait()
		if !errors.Is(err, streams.ErrCancelled) {
			t.Errorf("got %v", err)
		}
		wantState(t, s, streams.Cancelled)
	})
}

func TestChunksCrossHTTPOneAtATimeInBothDirections(t *testing.T) {
	t.Parallel()
	up, down := streams.NewSource[[]byte](t), streams.NewSource[[]byte](t)
	uploads := make(chan io.ReadCloser, 1)
	server := httpserver.StartTLS(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		uploads <- r.Body
		w.(http.Flusher).Flush()
		_, _ = io.Copy(w, streams.Body(r.Context(), down))
	}))
	response, err := server.Client.Post(server.Origin, "text/plain", streams.Body(t.Context(), up))
	expect.NoError(t, err)
	for source, body := range map[*streams.Source[[]byte]]io.ReadCloser{up: <-uploads, down: response.Body} {
		reader := streams.NewBodyReader(t, body)
		for _, want := range []string{"one", "two"} {
			expect.NoError(t, source.Enqueue([]byte(want)))
			if got, err := reader.Next(t.Context()); string(got) != want {
				t.Fatalf("got %q, %v, want %q", got, err, want)
			}
		}
	}
}
