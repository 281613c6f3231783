package streams_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"iter"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/testing/exampletest"
	"github.com/zukhruf-testing/zukhruf/streams"
)

// lines is the code under test.
func lines(body io.Reader) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for buffered := bufio.NewReader(body); ; {
			line, err := buffered.ReadString('\n')
			if err == io.EOF || !yield(line, err) || err != nil {
				return
			}
		}
	}
}

// A line parser meets a line that is split across chunks, and then a failure.
func Example() {
	exampletest.Run(func(t testing.TB) {
		source := streams.NewSource[[]byte](t)
		reader := streams.NewReader(t, func(ctx context.Context) iter.Seq2[string, error] {
			return lines(streams.Body(ctx, source))
		})

		_ = source.Enqueue([]byte("hel"), []byte("lo\nwor"))
		line, _ := reader.Next(t.Context())
		fmt.Printf("%q\n", line)

		_ = source.Error(io.ErrUnexpectedEOF)
		rest, _ := reader.CollectUntilError(t.Context())
		fmt.Println(rest.Chunks, rest.Err, source.State())
	})
	// Output:
	// "hello\n"
	// [] unexpected EOF errored
}
