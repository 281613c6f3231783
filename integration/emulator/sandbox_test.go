package emulator_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/moby/moby/client"
	"github.com/moby/moby/client/pkg/versions"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/emulator/service/servicetest"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

// A scenario names its objects "oracle-…", and its image "oracle:1".
const (
	scenarioPrefix = "oracle-"
	scenarioImage  = "oracle:1"
	sandboxImage   = "busybox:latest"
	sandboxLabel   = "dev.zukhruf.testing.scenario"
)

var errOutsideSandbox = errors.New(`not sent, because it could change something that the scenario did not make: mark the step "emulatorOnly"`)

// sandbox runs one scenario on an engine that others use too. It gives the
// scenario's objects a unique prefix and labels, hides both in replies, and limits
// listings to those objects. It refuses every change to anything else.
type sandbox struct {
	prefix  string
	labels  map[string]string // the run's too, so that the reaper cleans up after a killed test
	version string            // of the API, for a path that has none
	created []string          // ids
	direct  servicetest.Sender
}

func openSandbox(t *testing.T, e *docker.Engine) *sandbox {
	inner := engine.Of(e)
	if _, err := inner.API().ImageInspect(t.Context(), sandboxImage); err != nil {
		t.Fatalf("the comparison needs the image %s, and never pulls: %v", sandboxImage, err)
	}
	transport := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return inner.API().Dialer()(ctx) }}
	t.Cleanup(transport.CloseIdleConnections)
	s := &sandbox{
		prefix:  run.NamePrefix + run.RandomID() + "-",
		labels:  maps.Clone(e.Defaults().Labels),
		version: "1.52",
		direct:  servicetest.SendOver(&http.Client{Transport: transport}, "http://docker"),
	}
	s.labels[sandboxLabel] = s.prefix
	if newest := inner.API().ClientVersion(); versions.LessThan(newest, s.version) {
		s.version = newest
	}
	t.Cleanup(func() { expect.NoError(t, s.removeAll(inner)) })
	return s
}

func (s *sandbox) removeAll(e *engine.Engine) error {
	ctx, own := context.Background(), client.Filters{}.Add("label", sandboxLabel+"="+s.prefix)
	containers, errContainers := e.API().ContainerList(ctx, client.ContainerListOptions{All: true, Filters: own})
	volumes, errVolumes := e.API().VolumeList(ctx, client.VolumeListOptions{Filters: own})
	networks, errNetworks := e.API().NetworkList(ctx, client.NetworkListOptions{Filters: own})
	errs := []error{errContainers, errVolumes, errNetworks}
	for _, c := range containers.Items {
		errs = append(errs, e.RemoveContainer(ctx, c.ID))
	}
	for _, v := range volumes.Items {
		errs = append(errs, e.RemoveVolume(ctx, v.Name))
	}
	for _, n := range networks.Items {
		errs = append(errs, e.RemoveNetwork(ctx, n.ID))
	}
	return errors.Join(errs...)
}

func (s *sandbox) send(r servicetest.Request) (servicetest.Reply, error) {
	toEngine := strings.NewReplacer(scenarioPrefix, s.prefix, scenarioImage, sandboxImage, url.QueryEscape(scenarioImage), url.QueryEscape(sandboxImage))
	target, err := url.Parse(toEngine.Replace(r.Path))
	if err != nil {
		return servicetest.Reply{}, err
	}
	path, query := versioned.ReplaceAllString(target.Path, "/"), target.Query()
	if r.Body, err = s.confine(r.Method, path, query, toEngine.Replace(r.Body)); err != nil {
		return servicetest.Reply{}, err
	}
	if path == target.Path && path != "/_ping" {
		target.Path = "/v" + s.version + path
	}
	target.RawQuery = query.Encode()
	r.Path = target.String()
	reply, err := s.direct(r)
	if id, ok := reply.Field("Id").(string); ok && reply.Status == http.StatusCreated {
		s.created = append(s.created, id)
	}
	reply.Body = s.hide(reply)
	return reply, err
}

// hide takes the sandbox's labels and prefix out of a reply.
func (s *sandbox) hide(reply servicetest.Reply) string {
	body := reply.Body
	if reply.Header.Get("Content-Type") == "application/json" {
		for key := range s.labels {
			label := `"` + regexp.QuoteMeta(key) + `":"[^"]*"`
			body = regexp.MustCompile(label+`,|,?`+label).ReplaceAllString(body, "")
		}
		body = strings.NewReplacer(s.prefix, scenarioPrefix, sandboxImage, scenarioImage).Replace(body)
	}
	return body
}

func (s *sandbox) owns(name string) bool {
	return strings.HasPrefix(strings.TrimPrefix(name, "/"), s.prefix) || slices.Contains(s.created, name)
}

// mayJoin reports whether one of our containers may be put on this network.
func (s *sandbox) mayJoin(network string) bool {
	return s.owns(network) || network == "bridge" || network == "none"
}

// confine edits the query and returns the body to send, or refuses the request.
func (s *sandbox) confine(method, path string, query url.Values, body string) (string, error) {
	kind, rest, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	name, action, _ := strings.Cut(rest, "/")
	allowed := false
	switch {
	case strings.Contains(path, ".."):
	case method == http.MethodGet || method == http.MethodHead:
		if path == "/containers/json" || path == "/volumes" || path == "/networks" {
			s.filterByLabel(query)
		}
		allowed = true
	case !slices.Contains([]string{"containers", "exec", "volumes", "networks"}, kind):
	case method == http.MethodPost && rest == "create":
		return s.confineCreate(kind, query, body)
	case kind == "networks" && (action == "connect" || action == "disconnect"):
		container, _ := servicetest.Reply{Body: body}.Field("Container").(string)
		allowed = s.mayJoin(name) && s.owns(container)
	case action == "rename":
		allowed = s.owns(name) && (s.owns(query.Get("name")) || strings.Trim(query.Get("name"), "/") == "")
	default:
		allowed = s.owns(name)
	}
	if !allowed {
		return "", errOutsideSandbox
	}
	return body, nil
}

// filterByLabel adds our label to the filters, in either of their two forms. It
// leaves malformed filters for the engine to refuse.
func (s *sandbox) filterByLabel(query url.Values) {
	label, text := sandboxLabel+"="+s.prefix, []byte(query.Get("filters"))
	lists, sets := map[string][]string{}, client.Filters{}
	var filters any
	switch {
	case len(text) == 0 || json.Unmarshal(text, &lists) == nil:
		lists["label"] = append(lists["label"], label)
		filters = lists
	case json.Unmarshal(text, &sets) == nil:
		filters = sets.Add("label", label)
	default:
		return
	}
	text, _ = json.Marshal(filters) // maps of strings always encode
	query.Set("filters", string(text))
}

// confineCreate returns the body with our labels in it.
func (s *sandbox) confineCreate(kind string, query url.Values, body string) (string, error) {
	if kind == "containers" && !query.Has("name") {
		query.Set("name", s.prefix+run.RandomID())
	}
	// An engine may ignore what follows the first value, so that value gets the labels.
	decoder := json.NewDecoder(strings.NewReader(body))
	decoder.UseNumber()
	var object map[string]any
	if malformed := decoder.Decode(&object) != nil; malformed || kind == "containers" && len(object) == 0 {
		return body, nil // no engine makes anything of it
	}
	name, _ := object["Name"].(string)
	if kind == "containers" {
		name = query.Get("name")
	}
	if !s.owns(name) {
		return "", errOutsideSandbox
	}
	labels, _ := object["Labels"].(map[string]any)
	labels = maps.Collect(maps.All(labels))
	for key, value := range s.labels {
		labels[key] = value
	}
	object["Labels"] = labels
	labelled, err := json.Marshal(object)
	if err == nil && kind == "containers" {
		err = s.confineReferences(labelled)
	}
	return string(labelled) + body[decoder.InputOffset():], err
}

// confineReferences checks the other objects that a new container names. It makes
// the volumes first, since the engine would make them without labels.
func (s *sandbox) confineReferences(body []byte) error {
	var c struct {
		Volumes    map[string]any
		HostConfig struct {
			Binds, VolumesFrom, Links     []string
			Mounts                        []struct{ Type, Source string }
			NetworkMode, PidMode, IpcMode string
			Privileged                    bool
		}
		NetworkingConfig struct{ EndpointsConfig map[string]any }
	}
	if err := json.Unmarshal(body, &c); err != nil {
		return err
	}
	host := c.HostConfig
	var volumes []string
	for _, bind := range host.Binds {
		source, _, _ := strings.Cut(bind, ":")
		volumes = append(volumes, source)
	}
	for _, mount := range host.Mounts {
		if mount.Type == "volume" || mount.Source != "" {
			volumes = append(volumes, mount.Source)
		}
	}
	others, networks := slices.Concat(volumes, host.VolumesFrom, host.Links), slices.Collect(maps.Keys(c.NetworkingConfig.EndpointsConfig))
	for _, mode := range []string{host.NetworkMode, host.PidMode, host.IpcMode} {
		if container, shared := strings.CutPrefix(mode, "container:"); shared || mode == "host" {
			others = append(others, container)
		} else if mode != "" && mode == host.NetworkMode {
			networks = append(networks, mode)
		}
	}
	if host.Privileged || len(c.Volumes) > 0 ||
		slices.ContainsFunc(others, func(name string) bool { return !strings.HasPrefix(name, s.prefix) }) ||
		slices.ContainsFunc(networks, func(name string) bool { return !s.mayJoin(name) }) {
		return errOutsideSandbox
	}
	for _, volume := range volumes {
		if _, err := s.send(call("POST /volumes/create", fmt.Sprintf(`{"Name":%q}`, volume))); err != nil {
			return err
		}
	}
	return nil
}
