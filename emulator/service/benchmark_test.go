package service_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// discard is a reply that costs nothing, so that the figures are the runtime's.
type discard struct{ header http.Header }

func (d discard) Header() http.Header       { return d.header }
func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) WriteHeader(int)             {}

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
	rt, request, reply := benchmarked(b), httptest.NewRequest("GET", "/notes", nil), discard{http.Header{}}
	for b.Loop() {
		rt.ServeHTTP(reply, request)
	}
}

// BenchmarkCreate adds an indexed record with its checkpoint, and deletes the
// oldest with another, which keeps the number of records as it is.
func BenchmarkCreate(b *testing.B) {
	for _, records := range []int{10, 10_000} {
		b.Run(fmt.Sprint("records=", records), func(b *testing.B) {
			rt, reply := benchmarked(b), discard{http.Header{}}
			post, remove := httptest.NewRequest("POST", "/notes", nil), httptest.NewRequest("DELETE", "/", nil)
			add := func() {
				post.Body = io.NopCloser(strings.NewReader(`{"text":"milk","tags":["shopping"]}`))
				rt.ServeHTTP(reply, post)
			}
			for range records {
				add()
			}
			for b.Loop() {
				add()
				for id := range notes.All(rt.Instance().View()) {
					remove.URL.Path = "/notes/" + id
					break
				}
				rt.ServeHTTP(reply, remove)
			}
		})
	}
}
