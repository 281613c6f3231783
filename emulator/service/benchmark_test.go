package service_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// discard is a reply that costs nothing, so that the figures are the runtime's.
type discard struct {
	header http.Header
	last   *[]byte
}

func (d discard) Header() http.Header { return d.header }
func (d discard) Write(p []byte) (int, error) {
	*d.last = append((*d.last)[:0], p...)
	return len(p), nil
}
func (discard) WriteHeader(int) {}

func benchmarked(b *testing.B) *service.Runtime {
	rt, err := newNotes(frozen)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { rt.Close() })
	b.ReportAllocs()
	return rt
}

func BenchmarkBoot(b *testing.B) {
	for b.Loop() {
		rt, err := newNotes(service.Options{})
		if err != nil {
			b.Fatal(err)
		}
		rt.Close()
	}
}

// BenchmarkRequest routes, journals and answers a read of nothing.
func BenchmarkRequest(b *testing.B) {
	rt, request, reply := benchmarked(b), httptest.NewRequest("GET", "/notes", nil), discard{http.Header{}, new([]byte)}
	for b.Loop() {
		rt.ServeHTTP(reply, request)
	}
}

// BenchmarkCreate adds an indexed record with its checkpoint, and deletes the
// oldest with another, which keeps the number of records as it is.
func BenchmarkCreate(b *testing.B) {
	for _, records := range []int{10, 10_000} {
		b.Run(fmt.Sprint("records=", records), func(b *testing.B) {
			rt, reply := benchmarked(b), discard{http.Header{}, new([]byte)}
			post, remove := httptest.NewRequest("POST", "/notes", nil), httptest.NewRequest("DELETE", "/", nil)
			var queue []string
			add := func() {
				post.Body = io.NopCloser(strings.NewReader(`{"text":"milk","tags":["shopping"]}`))
				rt.ServeHTTP(reply, post)
				queue = append(queue, string(bytes.Trim(*reply.last, "\"\n")))
			}
			for range records {
				add()
			}
			for b.Loop() {
				add()
				remove.URL.Path, queue = "/notes/"+queue[0], queue[1:]
				rt.ServeHTTP(reply, remove)
			}
			if left := notes.Len(rt.Instance().View()); left != records {
				b.Fatalf("%d records are left, want %d", left, records)
			}
		})
	}
}
