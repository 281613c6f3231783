package rabbitmq

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/service"
)

// admin implements [service.Admin] with the management API.
type admin struct {
	http       http.Client
	amqp       url.URL // the administrator's
	management *url.URL
	dedicated  bool
}

func connect(_ context.Context, s service.Server) (service.Admin, error) {
	return open(s)
}

func open(s service.Server) (*admin, error) {
	a := &admin{http: http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}}, dedicated: s.Dedicated}
	if c := s.Container; c != nil {
		addr, err := c.AddrOf(ManagementPort)
		a.amqp = url.URL{Scheme: "amqp", User: url.UserPassword(adminUser, c.Env[passwordVariable]), Host: c.Addr()}
		a.management = &url.URL{Scheme: "http", Host: addr}
		return a, err
	}
	switch a.amqp = *s.URL; a.amqp.Scheme {
	case "amqp":
		a.management = &url.URL{Scheme: "http", Host: net.JoinHostPort(a.amqp.Hostname(), ManagementPort)}
	case "amqps":
		a.management = &url.URL{Scheme: "https", Host: net.JoinHostPort(a.amqp.Hostname(), "15671")}
	default:
		return nil, fmt.Errorf("the URL's scheme is %q, and must be amqp or amqps", a.amqp.Scheme)
	}
	if query := a.amqp.Query(); query.Has("management") {
		var err error
		if a.management, err = url.Parse(query.Get("management")); err != nil || a.management.Host == "" {
			return nil, errors.New("the URL's management parameter must have the form http://host:port")
		}
		query.Del("management")
		a.amqp.RawQuery = query.Encode()
	}
	return a, nil
}

// ready passes once the server takes AMQP connections, which is the last step of its boot.
func ready(ctx context.Context, s *docker.Service) error {
	a, err := open(service.Server{Container: s})
	if err != nil {
		return err
	}
	defer a.Close()
	_, err = a.call(ctx, http.MethodGet, "health/checks/port-listener/5672", nil)
	return err
}

func (a *admin) Create(ctx context.Context, name, password string) (*url.URL, error) {
	user := map[string]string{"password": password, "tags": ""}
	if a.dedicated {
		user["tags"] = "administrator"
	}
	if _, err := a.call(ctx, http.MethodPut, "vhosts/"+name, map[string]string{}); err != nil {
		return nil, err
	}
	if _, err := a.call(ctx, http.MethodPut, "users/"+name, user); err != nil {
		return nil, err
	}
	_, err := a.call(ctx, http.MethodPut, "permissions/"+name+"/"+name, map[string]string{"configure": ".*", "write": ".*", "read": ".*"})
	u := a.amqp
	u.User, u.Path, u.RawPath = url.UserPassword(name, password), "/"+name, ""
	return &u, err
}

// Drop relies on the server to close the connections of the user and the virtual host.
func (a *admin) Drop(ctx context.Context, name string) error {
	for _, collection := range []string{"users/", "vhosts/"} {
		if _, err := a.call(ctx, http.MethodDelete, collection+name, nil); err != nil {
			return err
		}
	}
	return nil
}

// List needs no list of users, since a user never exists without its virtual host.
func (a *admin) List(ctx context.Context) (names []string, err error) {
	reply, err := a.call(ctx, http.MethodGet, "vhosts", nil)
	if err != nil {
		return nil, err
	}
	var vhosts []struct{ Name string }
	err = json.Unmarshal(reply, &vhosts)
	for _, vhost := range vhosts {
		names = append(names, vhost.Name)
	}
	return names, err
}

func (a *admin) Version(ctx context.Context) (string, error) {
	reply, err := a.call(ctx, http.MethodGet, "overview", nil)
	if err != nil {
		return "", err
	}
	var overview struct {
		Version string `json:"rabbitmq_version"`
	}
	err = json.Unmarshal(reply, &overview)
	return overview.Version, err
}

func (a *admin) Close() error {
	a.http.CloseIdleConnections()
	return nil
}

// call sends one request, and returns the reply's body. Deleting what is missing succeeds.
func (a *admin) call(ctx context.Context, method, path string, fields map[string]string) ([]byte, error) {
	var body []byte
	if fields != nil {
		body, _ = json.Marshal(fields) // strings always encode
	}
	request, err := http.NewRequestWithContext(ctx, method, a.management.JoinPath("api", path).String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	password, _ := a.amqp.User.Password()
	request.SetBasicAuth(a.amqp.User.Username(), password)
	request.Header.Set("Content-Type", "application/json")
	response, err := a.http.Do(request)
	if err != nil {
		return nil, fmt.Errorf("reaching the management API: %w", err)
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if missing := method == http.MethodDelete && response.StatusCode == http.StatusNotFound; response.StatusCode >= 300 && !missing {
		return nil, fmt.Errorf("the management API answered %s /api/%s with %s: %.200s", method, path, response.Status, reply)
	}
	return reply, err
}
