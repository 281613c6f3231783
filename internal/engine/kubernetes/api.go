package kubernetes

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/containerd/errdefs"
)

// The collections that the engine uses. An object's path is its collection, a slash and its name.
const (
	pods    = "pods"
	secrets = "secrets"
	events  = "events"
	jobs    = "jobs"
)

// idleTimeout ends a pooled connection's goroutines before a leak check would count them.
const idleTimeout = 150 * time.Millisecond

// api calls the REST API of one namespace.
type api struct {
	transport *http.Transport
	server    string
	namespace string
	tokenFile string // empty behind kubectl proxy
}

// newAPI returns a client of the kubectl proxy at socket. If that is empty, the client
// logs in as the service account of this process's pod.
func newAPI(namespace, socket string) (*api, error) {
	// With a dialer or TLS settings of its own, a transport uses HTTP/1, which a WebSocket needs.
	a := &api{namespace: namespace, transport: &http.Transport{IdleConnTimeout: idleTimeout, MaxIdleConnsPerHost: 16, DisableCompression: true}}
	if socket != "" {
		a.server = "http://localhost"
		a.transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}
		return a, nil
	}
	authority, err := os.ReadFile(accountFolder + "/ca.crt")
	if err != nil {
		return nil, fmt.Errorf("the pod's service account: %w", err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	a.transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12, ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	a.server = "https://" + net.JoinHostPort(os.Getenv(hostVariable), cmp.Or(os.Getenv(portVariable), "443"))
	a.tokenFile = accountFolder + "/token"
	return a, nil
}

// send makes a request, and returns a response whose body the caller must close. It repeats the
// request after a passing failure. A refusal is an error of package errdefs, with the cluster's own message.
func (a *api) send(ctx context.Context, method, path string, query url.Values, header http.Header, body []byte) (*http.Response, error) {
	// A request that seems to have failed may still have created an object or started a command.
	repeatable := method != http.MethodPost && header.Get("Upgrade") == ""
	for attempt := 0; ; attempt++ {
		r, err := a.newRequest(ctx, method, path, query, header, body)
		if err != nil {
			return nil, err
		}
		reply, failed := a.roundTrip(r)
		if failed == nil {
			return reply, nil
		}
		if wait, again := failed.retryIn(attempt, repeatable); !again || ctx.Err() != nil {
			return nil, failed.err
		} else if err := pause(ctx, wait); err != nil {
			return nil, errors.Join(failed.err, err)
		}
	}
}

func (a *api) newRequest(ctx context.Context, method, path string, query url.Values, header http.Header, body []byte) (*http.Request, error) {
	group := "/api/v1"
	if strings.HasPrefix(path, jobs) {
		group = "/apis/batch/v1"
	}
	address := fmt.Sprintf("%s%s/namespaces/%s/%s?%s", a.server, group, a.namespace, path, query.Encode())
	r, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if header != nil {
		r.Header = header.Clone()
	}
	r.Header.Set("User-Agent", "zukhruf")
	if a.tokenFile != "" {
		token, err := os.ReadFile(a.tokenFile) // the kubelet replaces it before it expires
		if err != nil {
			return nil, fmt.Errorf("the pod's service account: %w", err)
		}
		r.Header.Set("Authorization", "Bearer "+string(bytes.TrimSpace(token)))
	}
	return r, nil
}

func (a *api) roundTrip(r *http.Request) (*http.Response, *failure) {
	reply, err := a.transport.RoundTrip(r)
	if err != nil {
		return nil, &failure{err: fmt.Errorf("calling the cluster: %w", err)}
	} else if reply.StatusCode < http.StatusMultipleChoices {
		return reply, nil
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(reply.Body, 64<<10)) // the code says enough if the body is lost
	return nil, &failure{err: refusal(reply.StatusCode, text), code: reply.StatusCode, retryAfter: reply.Header.Get("Retry-After")}
}

// call sends in as JSON, and decodes the reply into out. Either may be nil.
func (a *api) call(ctx context.Context, method, path string, query url.Values, in, out any) (err error) {
	var body []byte
	header := http.Header{}
	if in != nil {
		if body, err = json.Marshal(in); err != nil {
			return err
		}
		header.Set("Content-Type", "application/json")
	}
	if method == http.MethodPatch {
		header.Set("Content-Type", "application/strategic-merge-patch+json")
	}
	reply, err := a.send(ctx, method, path, query, header, body)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if body, err = io.ReadAll(reply.Body); err != nil || out == nil {
		return err
	}
	return json.Unmarshal(body, out)
}

func (a *api) get(ctx context.Context, path string, out any) error {
	return a.call(ctx, http.MethodGet, path, nil, nil, out)
}

// create creates object, and fills in what the cluster has added to it.
func (a *api) create(ctx context.Context, collection string, object any) error {
	return a.call(ctx, http.MethodPost, collection, nil, object, object)
}

// fields is a part of a patch. A nil value removes its field.
type fields = map[string]any

// patch changes an object. The cluster refuses if another object has taken its name since m was read.
func (a *api) patch(ctx context.Context, collection string, m metadata, meta, spec fields) error {
	if meta == nil {
		meta = fields{}
	}
	meta["uid"] = m.UID
	change := fields{"metadata": meta}
	if spec != nil {
		change["spec"] = spec
	}
	return a.call(ctx, http.MethodPatch, collection+"/"+m.Name, nil, change, nil)
}

// delete deletes an object, and in the background those that it owns. It leaves alone any
// other object that has taken its name since m was read.
func (a *api) delete(ctx context.Context, collection string, m metadata) error {
	options := fields{"preconditions": fields{"uid": m.UID}, "propagationPolicy": "Background"}
	err := a.call(ctx, http.MethodDelete, collection+"/"+m.Name, nil, options, nil)
	if errdefs.IsNotFound(err) || errdefs.IsConflict(err) {
		return nil
	}
	return err
}

// listPods lists those pods of ours that also match selector, unless that is empty.
func (a *api) listPods(ctx context.Context, selector string) (found list[*pod], err error) {
	err = a.call(ctx, http.MethodGet, pods, ourPods(selector), nil, &found)
	return found, err
}

func ourPods(selector string) url.Values {
	return url.Values{"labelSelector": {strings.TrimSuffix(managerLabel+"="+manager+","+selector, ",")}}
}

// watchPod calls done with each state of the pod that matches selector, until it returns
// true or an error. The pod is nil while there is none. One that is being deleted is seen
// once more in its last state.
func (a *api) watchPod(ctx context.Context, selector string, done func(*pod) (bool, error)) error {
	for {
		found, err := a.listPods(ctx, selector)
		if err != nil {
			return err
		}
		if finished, err := done(oldest(found.Items)); finished || err != nil {
			return err
		}
		if finished, err := a.followPod(ctx, selector, found.Metadata.ResourceVersion, done); finished || err != nil {
			return err
		}
		if err := pause(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}

// followPod is one watch request. The cluster may end it at any time, which is no error.
func (a *api) followPod(ctx context.Context, selector, version string, done func(*pod) (bool, error)) (bool, error) {
	query := ourPods(selector)
	query.Set("watch", "1")
	query.Set("resourceVersion", version)
	reply, err := a.send(ctx, http.MethodGet, pods, query, nil, nil)
	if err != nil {
		return false, err
	}
	defer reply.Body.Close()
	for changes := json.NewDecoder(reply.Body); ; {
		var change struct {
			Type   string
			Object *pod
		}
		if changes.Decode(&change) != nil || change.Type == "ERROR" {
			return false, nil
		}
		finished, err := done(change.Object)
		if change.Type == "DELETED" && !finished && err == nil {
			finished, err = done(nil)
		}
		if finished || err != nil {
			return finished, err
		}
	}
}

// pause sleeps, unless ctx ends first.
func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
