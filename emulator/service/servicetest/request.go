// Package servicetest has the tests that every provider should pass. [Conform]
// checks the common controls, and a [Walk] checks that two emulators with the
// same seed give the same replies to random requests. A [Recording] holds an
// emulator to a real service's answers, and can ask that service again.
package servicetest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"
)

// Request is a request to an emulator or a real service.
type Request struct {
	Method string
	Path   string // with its query
	Body   string
	Header map[string]string
}

// String returns the method, path and body, for a failure's message.
func (r Request) String() string { return strings.TrimSpace(r.Method + " " + r.Path + " " + r.Body) }

// With returns a copy of the request that has these headers too, given as
// names and values in turn.
func (r Request) With(pairs ...string) Request {
	header := maps.Collect(maps.All(r.Header))
	for i := 0; i < len(pairs); i += 2 {
		header[pairs[i]] = pairs[i+1]
	}
	r.Header = header
	return r
}

// Reply is the answer to a [Request].
type Reply struct {
	// Status is 0 if the connection was dropped, even part of the way through.
	Status int
	Header http.Header
	Body   string
}

// String returns the status and body.
func (r Reply) String() string { return strings.TrimSpace(fmt.Sprint(r.Status, " ", r.Body)) }

// Decode reads the body as JSON into v.
func (r Reply) Decode(v any) error {
	if err := json.Unmarshal([]byte(r.Body), v); err != nil {
		return fmt.Errorf("decoding the reply %v: %w", r, err)
	}
	return nil
}

// Field returns the value at a dotted path in the JSON body, or nil if there is
// none. The element "*" maps over a list, as in "items.*.id".
func (r Reply) Field(path string) any {
	var tree any
	_ = json.Unmarshal([]byte(r.Body), &tree) // a reply that is not JSON has no fields
	return pick(tree, strings.Split(path, "."))
}

func pick(tree any, path []string) any {
	if len(path) == 0 {
		return tree
	}
	if list, ok := tree.([]any); ok && path[0] == "*" {
		picked := []any{}
		for _, item := range list {
			picked = append(picked, pick(item, path[1:]))
		}
		return picked
	}
	object, _ := tree.(map[string]any)
	return pick(object[path[0]], path[1:])
}

// A Sender sends a request and reads its whole reply.
type Sender func(Request) (Reply, error)

// sendTimeout is generous, because a real service does real work.
const sendTimeout = time.Minute

// SendOver returns a Sender that puts baseURL before each request's path. It
// gives up on a request after a minute.
func SendOver(client *http.Client, baseURL string) Sender {
	return func(r Request) (Reply, error) {
		ctx, cancel := context.WithTimeout(context.Background(), sendTimeout)
		defer cancel()
		request, err := http.NewRequestWithContext(ctx, r.Method, baseURL+r.Path, strings.NewReader(r.Body))
		if err != nil {
			return Reply{}, err
		}
		r.setHeaders(request.Header)
		response, err := client.Do(request)
		if err != nil {
			return Reply{}, err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		return Reply{Status: response.StatusCode, Header: response.Header, Body: string(body)}, err
	}
}

func (r Request) setHeaders(header http.Header) {
	if r.Body != "" {
		header.Set("Content-Type", "application/json")
	}
	for name, value := range r.Header {
		header.Set(name, value)
	}
}

// requestTimeout is how long Do waits before it cancels a request.
const requestTimeout = 10 * time.Second

// Do sends a request to a handler with no connection, and returns when the
// handler does. After ten seconds it cancels the request, which ends a wait.
func Do(h http.Handler, r Request) (reply Reply) {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	request := httptest.NewRequestWithContext(ctx, r.Method, r.Path, strings.NewReader(r.Body))
	if r.Body == "" {
		request.Body = http.NoBody
	}
	r.setHeaders(request.Header)
	recorder := httptest.NewRecorder()
	defer func() {
		reply = Reply{Status: recorder.Code, Header: recorder.Header(), Body: recorder.Body.String()}
		switch cause := recover(); cause {
		case nil:
		case http.ErrAbortHandler:
			reply.Status = 0
		default:
			panic(cause)
		}
	}()
	h.ServeHTTP(recorder, request)
	return reply
}
