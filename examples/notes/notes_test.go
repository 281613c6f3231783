//go:build engine || supervised

// These tests run the service's own binary against Postgres, Redis and S3. Each test has
// all four to itself, so they run in parallel and every note is the first:
//
//	go -C examples/notes test -tags engine
package main

import (
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/postgres"
	"github.com/zukhruf-testing/zukhruf/process"
	"github.com/zukhruf-testing/zukhruf/redis"
	"github.com/zukhruf-testing/zukhruf/s3"
	"github.com/zukhruf-testing/zukhruf/schema"
)

var migrations = schema.Files(os.DirFS("migrations"))

func startNotes(t *testing.T) *process.Service {
	t.Helper()
	bucket := s3.New(t, s3.Options{})
	return process.Serve(t, process.Options{
		Package: ".",
		Env: map[string]string{
			"LISTEN":       "{addr}",
			"DATABASE_URL": postgres.New(t, postgres.Options{Schema: migrations}).URL,
			"REDIS_URL":    redis.New(t, redis.Options{}).URL,
			"S3_ADDRESS":   bucket.Addr(), "S3_REGION": bucket.Region, "S3_BUCKET": bucket.Bucket,
			"S3_ACCESS_KEY": bucket.AccessKey, "S3_SECRET_KEY": bucket.SecretKey,
		},
	})
}

func TestEveryNoteIsTheFirst(t *testing.T) {
	t.Parallel()
	for _, title := range []string{"tea", "dates", "saffron"} {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			notes := startNotes(t)
			wantReply(t, notes, "GET", "/notes/1", "", "no such note\n")
			wantReply(t, notes, "POST", "/notes?title="+title, "buy "+title, "/notes/1")
			wantReply(t, notes, "GET", "/notes/1", "", title+" (view 1): buy "+title)
		})
	}
}

func TestANoteAndItsViewsOutlastARestart(t *testing.T) {
	t.Parallel()
	notes := startNotes(t)
	wantReply(t, notes, "POST", "/notes?title=plan", "rest", "/notes/1")
	wantReply(t, notes, "GET", "/notes/1", "", "plan (view 1): rest")
	if err := notes.Restart(t.Context(), time.Second); err != nil {
		t.Fatal(err)
	}
	wantReply(t, notes, "GET", "/notes/1", "", "plan (view 2): rest")
}

func wantReply(t *testing.T, notes *process.Service, method, path, body, want string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+notes.Addr()+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Close = true
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if got, err := io.ReadAll(reply.Body); err != nil || string(got) != want {
		t.Errorf("%s %s: got %q (%v), want %q", method, path, got, err, want)
	}
}
