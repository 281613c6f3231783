package emulator

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/filters"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

func listContainers(call *service.Call) error {
	set, err := filters.Parse(call.Query().Get("filters"), "ancestor", "before", "exited", "expose", "health", "id",
		"is-task", "isolation", "label", "name", "network", "publish", "since", "status", "volume")
	if err != nil {
		return err
	}
	limit, err := strconv.Atoi(cmp.Or(call.Query().Get("limit"), "0"))
	if err != nil {
		return err
	}
	tx := call.View()
	matches, err := containerFilter(tx, set)
	if err != nil {
		return err
	}
	all := boolParam(call, "all") || limit > 0 || len(set["status"]) > 0
	var found []containerRecord
	for _, c := range containers.Backward(tx) {
		if (all || c.running()) && matches(c) {
			found = append(found, c)
		}
	}
	// Sort by time, since the clock may have been set back. The sort is stable, so
	// containers with equal times stay newest first.
	slices.SortStableFunc(found, func(a, b containerRecord) int { return b.Created.Compare(a.Created) })
	if limit > 0 {
		found = found[:min(limit, len(found))]
	}
	list := make([]container.Summary, len(found))
	for i, c := range found {
		s := &list[i]
		if *s = c.summary(tx); boolParam(call, "size") {
			s.SizeRw, s.SizeRootFs = c.sizes(tx)
		}
		if apiBefore(call, "1.46") {
			s.HostConfig.Annotations = nil
		}
		if apiBefore(call, "1.52") {
			s.Health = nil
		}
	}
	return call.JSON(http.StatusOK, list)
}

// containerFilter checks the filters' values in the engine's order.
func containerFilter(tx *service.Tx, set filters.Set) (func(containerRecord) bool, error) {
	codes, exitedErr := parseValues(set, "exited", strconv.Atoi)
	_, statusErr := parseValues(set, "status", func(v string) (string, error) {
		return v, container.ValidateContainerState(container.ContainerState(v))
	})
	tasksOnly, taskErr := set.Bool("is-task", false)
	_, healthErr := parseValues(set, "health", func(v string) (string, error) {
		return v, container.ValidateHealthStatus(container.HealthStatus(v))
	})
	inRange, rangeErr := creationRange(tx, set)
	published, publishErr := portRanges(set, "publish")
	exposed, exposeErr := portRanges(set, "expose")
	if err := cmp.Or(exitedErr, statusErr, taskErr, healthErr, rangeErr, publishErr, exposeErr); err != nil {
		return nil, err
	}
	ids, ancestors := map[string]bool{}, map[string]bool{}
	for _, prefix := range set["id"] {
		if c, err := findContainerByPrefix(tx, prefix); err == nil {
			ids[c.ID] = true
		}
	}
	for _, ref := range set["ancestor"] {
		if image, err := findImage(tx, ref); err == nil {
			ancestors[image.ID] = true
		}
	}
	named := set.Pattern("name")
	return func(c containerRecord) bool {
		return !tasksOnly && inRange(c.ID) && set.Labels(c.Config.Labels) &&
			(named(c.Name) || named("/"+c.Name)) &&
			(len(set["id"]) == 0 || ids[c.ID]) &&
			(len(set["ancestor"]) == 0 || ancestors[c.ImageID]) &&
			(len(codes) == 0 || !c.running() && !c.StartedAt.IsZero() && slices.Contains(codes, c.ExitCode)) &&
			set.Exact("status", string(c.Status)) && set.Exact("health", string(c.healthStatus())) &&
			set.Any("volume", c.hasMount) && set.Any("network", c.hasNetwork) &&
			(len(published)+len(exposed) == 0 || slices.ContainsFunc(c.portSummaries(), func(p container.PortSummary) bool {
				return inPortRanges(published, p.PublicPort, p.Type) || inPortRanges(exposed, p.PrivatePort, p.Type)
			}))
	}, nil
}

func parseValues[T any](set filters.Set, name string, parse func(string) (T, error)) (values []T, err error) {
	for _, text := range set[name] {
		value, err := parse(text)
		if err != nil {
			return nil, refusal.Invalid("invalid filter '%s=%s': %v", name, text, err)
		}
		values = append(values, value)
	}
	return values, nil
}

// creationRange applies the filters "before" and "since". Their values are
// names or full ids, not prefixes.
func creationRange(tx *service.Tx, set filters.Set) (func(id string) bool, error) {
	var bounds [2]string
	for i, name := range []string{"before", "since"} {
		for _, ref := range set[name] {
			c, ok := findContainerExactly(tx, ref)
			if !ok {
				return nil, errNoContainer(ref)
			}
			bounds[i] = c.ID
		}
	}
	if bounds == [2]string{} {
		return func(string) bool { return true }, nil
	}
	inside, open := map[string]bool{}, bounds[1] == ""
	for id := range containers.All(tx) {
		if id == bounds[0] {
			break
		}
		inside[id], open = open, open || id == bounds[1]
	}
	return func(id string) bool { return inside[id] }, nil
}

func portRanges(set filters.Set, name string) (ranges []network.PortRange, err error) {
	for _, text := range set[name] {
		if strings.Contains(text, ":") {
			return nil, refusal.Failed("filter for '%s' should not contain ':': %s", name, text)
		}
		r, err := network.ParsePortRange(text)
		if err != nil {
			return nil, refusal.Failed("error while looking up for %s %s: %v", name, text, err)
		}
		ranges = append(ranges, r)
	}
	return ranges, nil
}

func inPortRanges(ranges []network.PortRange, port uint16, protocol string) bool {
	return slices.ContainsFunc(ranges, func(r network.PortRange) bool {
		return string(r.Proto()) == protocol && r.Start() <= port && port <= r.End()
	})
}

func (c containerRecord) hasMount(ref string) bool {
	for _, m := range c.Mounts {
		if ref == m.Destination || ref == cmp.Or(m.Name, m.Source) {
			return true
		}
	}
	return false
}

func (c containerRecord) hasNetwork(ref string) bool {
	return slices.ContainsFunc(c.Endpoints, func(e endpoint) bool { return e.Network == ref || strings.HasPrefix(e.NetworkID, ref) })
}
