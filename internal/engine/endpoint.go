package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/docker/cli/cli/config"
	clissh "github.com/docker/cli/cli/connhelper/ssh"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/engine/kubernetes"
)

// Endpoint is all that another process needs to reach an engine. Run records
// store it, so it names TLS files and holds no key.
type Endpoint struct {
	Host       string `json:"host"`
	CA         string `json:"ca,omitempty"`
	Cert       string `json:"cert,omitempty"`
	Key        string `json:"key,omitempty"`
	SkipVerify bool   `json:"skipVerify,omitempty"`
}

// Scheme is unix, npipe, tcp, ssh, local or kubernetes.
func (ep Endpoint) Scheme() string {
	scheme, _, _ := strings.Cut(ep.Host, "://")
	return scheme
}

// Listening reports whether anything accepts connections at a unix or tcp endpoint. For an
// ssh endpoint or a cluster it always reports true.
func (ep Endpoint) Listening(ctx context.Context) bool {
	if ep.Scheme() == "ssh" || ep.Scheme() == kubernetes.Scheme {
		return true
	}
	u, err := client.ParseHostURL(ep.Host)
	if err != nil {
		return false
	}
	conn, err := new(net.Dialer).DialContext(ctx, u.Scheme, u.Host)
	if err != nil {
		return ctx.Err() != nil
	}
	_ = conn.Close()
	return true
}

// whyDefault is [Select]'s reason when nobody has chosen an engine.
const whyDefault = "it is the default, and neither DOCKER_HOST nor a context names another"

// Select returns the endpoint that the Docker CLI would use now, and why. It
// never falls through from one choice to the next: the choice is made before
// anything is dialled. If [ChoiceVariable] says so, it returns a cluster instead.
func Select() (ep Endpoint, why string, err error) {
	if os.Getenv(ChoiceVariable) == kubernetes.Scheme {
		return selectCluster()
	}
	if host := os.Getenv(client.EnvOverrideHost); host != "" {
		ep, err = FromHost(host)
		return ep, "DOCKER_HOST is set", err
	}
	name, why := os.Getenv("DOCKER_CONTEXT"), "DOCKER_CONTEXT names the context %q"
	if name == "" {
		file, err := config.Load(configDir())
		if err != nil {
			return Endpoint{}, "", fmt.Errorf("reading the Docker CLI's configuration: %w", err)
		}
		name, why = file.CurrentContext, "the current context is %q"
	}
	if name == "" || name == "default" {
		ep, err = FromHost(client.DefaultDockerHost)
		return ep, whyDefault, err
	}
	why = fmt.Sprintf(why, name)
	if ep, err = fromContext(name); err != nil {
		return Endpoint{}, why, fmt.Errorf("%s: %w", why, err)
	}
	return ep, why, nil
}

// configDir is config.Dir without its cache, because a test may change DOCKER_CONFIG.
func configDir() string {
	home, _ := os.UserHomeDir() // with no home there is no configuration to find
	return cmp.Or(os.Getenv(config.EnvOverrideConfigDir), filepath.Join(home, ".docker"))
}

// FromHost returns the endpoint of a DOCKER_HOST value, with the TLS settings
// that the CLI's variables give it.
func FromHost(host string) (Endpoint, error) {
	verify := os.Getenv(client.EnvTLSVerify) != ""
	secure := verify || os.Getenv("DOCKER_TLS") != ""
	host, err := normalize(host, secure)
	if err != nil {
		return Endpoint{}, err
	}
	ep := Endpoint{Host: host}
	if secure && ep.Scheme() == "tcp" {
		dir := cmp.Or(os.Getenv(client.EnvOverrideCertPath), configDir())
		ep.useTLSFiles(dir)
		ep.SkipVerify = !verify
		if verify && ep.CA == "" {
			return Endpoint{}, fmt.Errorf("%s: DOCKER_TLS_VERIFY is set, but %s has no ca.pem", host, dir)
		}
	}
	return ep, nil
}

// fromContext reads a context from the CLI's store, where its folders are named
// by the hash of its name. The CLI's own packages for that are not used: they
// compile only against the moby client of their own release, and docker/cli has
// no go.mod that would tell Go so.
func fromContext(name string) (Endpoint, error) {
	store, id := filepath.Join(configDir(), "contexts"), fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	path := filepath.Join(store, "meta", id, "meta.json")
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Endpoint{}, fmt.Errorf("context not found in %s", store)
	} else if err != nil {
		return Endpoint{}, err
	}
	var meta struct {
		Endpoints struct {
			Docker *struct {
				Host          string
				SkipTLSVerify bool
			}
		}
	}
	if err := json.Unmarshal(text, &meta); err != nil {
		return Endpoint{}, fmt.Errorf("parsing %s: %w", path, err)
	}
	stored := meta.Endpoints.Docker
	if stored == nil {
		return Endpoint{}, fmt.Errorf("%s has no docker endpoint", path)
	}
	ep := Endpoint{SkipVerify: stored.SkipTLSVerify}
	ep.useTLSFiles(filepath.Join(store, "tls", id, "docker"))
	ep.Host, err = normalize(stored.Host, ep.CA != "")
	return ep, err
}

// useTLSFiles sets the paths of the CLI's three TLS files, for each that exists in dir.
func (ep *Endpoint) useTLSFiles(dir string) {
	for name, field := range map[string]*string{"ca.pem": &ep.CA, "cert.pem": &ep.Cert, "key.pem": &ep.Key} {
		path, err := filepath.Abs(filepath.Join(dir, name))
		if _, statErr := os.Stat(path); err == nil && statErr == nil {
			*field = path
		}
	}
}

// normalize fills in the parts that the CLI lets a host leave out. So each engine has one
// spelling, which works from any working directory.
func normalize(host string, secure bool) (string, error) {
	host = strings.TrimSpace(host)
	scheme, addr, ok := strings.Cut(host, "://")
	if !ok && host != "" {
		scheme, addr = "tcp", host
	}
	switch scheme {
	case "unix":
		addr = cmp.Or(addr, "/var/run/docker.sock")
		if strings.HasPrefix(addr, "/") {
			return "unix://" + addr, nil
		}
		path, err := filepath.Abs(addr)
		return "unix://" + path, err
	case "npipe":
		return host, nil
	case "ssh":
		// The error does not repeat the address, which may hold a password.
		_, err := clissh.ParseURL(host)
		return host, err
	case "tcp":
		u, err := url.Parse("tcp://" + addr)
		if err != nil || u.Hostname() == "" && u.Path != "" {
			break
		}
		port := "2375"
		if secure {
			port = "2376"
		}
		u.Host = net.JoinHostPort(cmp.Or(u.Hostname(), "localhost"), cmp.Or(u.Port(), port))
		return u.String(), nil
	}
	return "", fmt.Errorf("%q is not an engine's address: use unix://, npipe://, tcp:// or ssh://", host)
}
