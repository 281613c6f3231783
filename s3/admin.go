package s3

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/service"
)

// The filer's folders.
const (
	buckets    = "/buckets/"
	identities = "/etc/iam/identities/"
)

// untilLoaded is how to wait for the gateway to notice a change to an identity's file.
var untilLoaded = async.Options{Timeout: 30 * time.Second, Interval: 500 * time.Microsecond, Backoff: 1.5, MaxInterval: 100 * time.Millisecond}

// admin implements [service.Admin]. It writes each identity's file itself. The gateway's IAM
// API would rewrite all of them on every call, and loses changes when tests run in parallel.
type admin struct {
	http                   http.Client
	gateway, filer, master string // each a host:port
	token                  string // for the filer
	dedicated              bool
}

func open(s service.Server) (*admin, error) {
	a := &admin{http: http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}}, dedicated: s.Dedicated}
	if c := s.Container; c != nil {
		var errs [2]error
		a.gateway, a.token = c.Addr(), c.Env[tokenVariable]
		a.filer, errs[0] = c.AddrOf(filerPort)
		a.master, errs[1] = c.AddrOf(masterPort)
		return a, errors.Join(errs[:]...)
	}
	if s.URL.Scheme != "http" {
		return nil, fmt.Errorf("the URL's scheme is %q, and must be http", s.URL.Scheme)
	}
	key, _ := s.URL.User.Password()
	a.gateway, a.token = s.URL.Host, filerToken(key)
	a.filer = cmp.Or(s.URL.Query().Get("filer"), net.JoinHostPort(s.URL.Hostname(), filerPort))
	a.master = cmp.Or(s.URL.Query().Get("master"), net.JoinHostPort(s.URL.Hostname(), masterPort))
	return a, nil
}

func connect(ctx context.Context, s service.Server) (service.Admin, error) {
	a, err := open(s)
	if err != nil {
		return nil, err
	}
	// Giving an existing server its first identity would lock out its present clients.
	if s.URL != nil {
		if err := a.requireKeys(ctx); err != nil {
			return nil, errors.Join(err, a.Close())
		}
	}
	return a, nil
}

// ready passes once the gateway demands keys, which it does when it has an identity, and
// the volume server has joined the master.
func ready(ctx context.Context, s *docker.Service) error {
	a, err := open(service.Server{Container: s})
	if err != nil {
		return err
	}
	defer a.Close()
	if err := a.requireKeys(ctx); errors.Is(err, errNoKeys) {
		return cmp.Or(a.writeIdentity(ctx, identity{Name: "nobody"}), err)
	} else if err != nil {
		return err
	}
	status, err := a.call(ctx, http.MethodGet, a.master, "/dir/status", "")
	if err == nil && !strings.Contains(status, `"DataNodes":[{`) {
		return errors.New("the volume server has not joined the master yet")
	}
	return err
}

var errNoKeys = errors.New("the server cannot keep tests apart, because it does not demand keys")

func (a *admin) requireKeys(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+a.gateway+"/zukhruf-probe", nil)
	if err != nil {
		return err
	}
	status, _, err := a.send(request)
	if err == nil && status != http.StatusForbidden {
		return fmt.Errorf("%w: a request without any got status %d", errNoKeys, status)
	}
	return err
}

type identity struct {
	Name        string       `json:"name"`
	Credentials []credential `json:"credentials"`
	Actions     []string     `json:"actions"`
}

type credential struct {
	AccessKey string `json:"access_key"`
	SecretKey string `json:"secret_key"`
}

func (a *admin) writeIdentity(ctx context.Context, id identity) error {
	text, _ := json.Marshal(id) // strings always encode
	_, err := a.call(ctx, http.MethodPut, a.filer, identities+id.Name+".json", string(text))
	return err
}

func (a *admin) Create(ctx context.Context, name, password string) (*url.URL, error) {
	action := "Admin:" + name
	if a.dedicated {
		action = "Admin"
	}
	if err := a.writeIdentity(ctx, identity{name, []credential{{name, password}}, []string{action}}); err != nil {
		return nil, err
	}
	// Without a volume, the bucket's first upload would wait 200 ms for one.
	if _, err := a.call(ctx, http.MethodGet, a.master, "/vol/grow?count=1&collection="+name, ""); err != nil {
		return nil, err
	}
	// The test's own keys make the bucket, which proves that they work and makes them its owner.
	err := async.Timebox(ctx, func(ctx context.Context) error {
		status, reply, err := a.callGateway(ctx, http.MethodPut, name, password)
		switch {
		case err != nil || status == http.StatusOK:
			return async.Permanent(err)
		case strings.Contains(reply, unknownKey):
			return errors.New("the gateway has not loaded the test's keys; it needs -filer.saveToFilerLimit=1024, and no -s3.config")
		default:
			return async.Permanent(fmt.Errorf("making the bucket: status %d: %.300s", status, reply))
		}
	}, untilLoaded)
	return &url.URL{Scheme: "http", User: url.UserPassword(name, password), Host: a.gateway, Path: "/" + name}, err
}

// unknownKey is in the gateway's reply to an access key that it lacks, whatever the signature.
const unknownKey = "<Code>InvalidAccessKeyId</Code>"

// Drop waits for the keys to stop working before it removes the bucket, since they could make it again.
func (a *admin) Drop(ctx context.Context, name string) error {
	if _, err := a.call(ctx, http.MethodDelete, a.filer, identities+name+".json", ""); err != nil {
		return err
	}
	err := async.Timebox(ctx, func(ctx context.Context) error {
		status, reply, err := a.callGateway(ctx, http.MethodGet, name, "")
		if err != nil || strings.Contains(reply, unknownKey) {
			return async.Permanent(err)
		}
		return fmt.Errorf("the gateway still knows the test's keys: status %d: %.300s", status, reply)
	}, untilLoaded)
	if err != nil {
		return err
	}
	_, err = a.call(ctx, http.MethodDelete, a.filer, buckets+name+"?recursive=true", "")
	return err
}

// List includes identities, because one is made before its bucket.
func (a *admin) List(ctx context.Context) (names []string, err error) {
	for _, folder := range []string{buckets, identities} {
		reply, err := a.call(ctx, http.MethodGet, a.filer, folder+"?limit=100000", "")
		if err != nil {
			return nil, err
		}
		var listing struct{ Entries []struct{ FullPath string } }
		if err := json.Unmarshal([]byte(cmp.Or(reply, "{}")), &listing); err != nil {
			return nil, fmt.Errorf("listing %s: %w", folder, err)
		}
		for _, entry := range listing.Entries {
			names = append(names, strings.TrimSuffix(strings.TrimPrefix(entry.FullPath, folder), ".json"))
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func (a *admin) Close() error {
	a.http.CloseIdleConnections()
	return nil
}

// call sends one request to the filer or the master, and returns the reply's body.
// A missing folder gives an empty one.
func (a *admin) call(ctx context.Context, method, addr, path, body string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+addr+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+a.token)
	request.Header.Set("Accept", "application/json")
	status, reply, err := a.send(request)
	if missing := status == http.StatusNotFound && reply == ""; status >= 300 && !missing {
		return "", fmt.Errorf("%s %s: status %d: %.300s", method, request.URL, status, reply)
	}
	return reply, err
}

// callGateway sends one request for the bucket name, with the access key of the same name.
func (a *admin) callGateway(ctx context.Context, method, name, secretKey string) (status int, reply string, err error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+a.gateway+"/"+name, nil)
	if err != nil {
		return 0, "", err
	}
	signForS3(request, name, secretKey)
	return a.send(request)
}

func (a *admin) send(request *http.Request) (status int, reply string, err error) {
	response, err := a.http.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return response.StatusCode, string(body), err
}
