package emulator

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/api/types/volume"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/filters"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/spec"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

const (
	localDriver    = "local"
	anonymousLabel = "com.docker.volume.anonymous"
)

var volumes = service.NewCollection[volume.Volume]("docker-volumes")

// volumePath is where an engine would keep a volume. Nothing is there.
func volumePath(name string) string { return rootDir + "/volumes/" + name + "/_data" }

func volumeInUse(tx *service.Tx, name string) bool {
	_, used := containersByVolume.Get(tx, name)
	return used
}

// ensureVolume returns the volume with the request's name, unchanged if it exists.
func ensureVolume(tx *service.Tx, r volume.CreateRequest) (volume.Volume, error) {
	v, exists := volumes.Get(tx, r.Name)
	switch {
	case cmp.Or(r.Driver, localDriver) != localDriver:
		return v, refusal.NotFound("create %s: error looking up volume plugin %s: plugin %q not found", r.Name, r.Driver, r.Driver)
	case exists:
		return v, nil
	case r.Name == "":
		r.Name, r.Labels = tx.NewID(), maps.Collect(maps.All(r.Labels))
		r.Labels[anonymousLabel] = ""
	case len(r.Name) == 1:
		return v, refusal.Invalid("create %s: volume name is too short, names should be at least two alphanumeric characters", r.Name)
	case !spec.ValidName(r.Name):
		return v, refusal.Invalid("create %s: %q includes invalid characters for a local volume name, only %q are allowed. "+
			"If you intended to pass a host directory, use absolute path", r.Name, r.Name, spec.NameCharacters)
	}
	if err := checkVolumeOptions(r); err != nil {
		return v, err
	}
	v = volume.Volume{
		Name: r.Name, Driver: localDriver, Scope: "local", Labels: r.Labels, Options: r.DriverOpts,
		Mountpoint: volumePath(r.Name), CreatedAt: tx.Now().Format(time.RFC3339),
	}
	volumes.Put(tx, v.Name, v)
	emit(tx, event{Type: events.VolumeEventType, Action: events.ActionCreate, ID: v.Name, Details: []string{"driver", localDriver}})
	return v, nil
}

func checkVolumeOptions(r volume.CreateRequest) error {
	for _, option := range slices.Sorted(maps.Keys(r.DriverOpts)) {
		if !slices.Contains([]string{"type", "o", "device", "size"}, option) {
			return refusal.Invalid("create %s: invalid option: %q", r.Name, option)
		}
	}
	for _, needs := range [][2]string{{"device", "type"}, {"type", "device"}, {"o", "device"}} {
		if _, given := r.DriverOpts[needs[0]]; given && r.DriverOpts[needs[1]] == "" {
			return refusal.Invalid("create %s: missing required option: %q", r.Name, needs[1])
		}
	}
	if device := r.DriverOpts["device"]; device != "" && r.DriverOpts["type"] != "tmpfs" {
		return refusal.NotModelled("a volume on the device %s", device)
	}
	return nil
}

func removeVolume(tx *service.Tx, name string) {
	volumes.Delete(tx, name)
	files.Delete(tx, volumeTree(name))
	emit(tx, event{Type: events.VolumeEventType, Action: events.ActionDestroy, ID: name, Details: []string{"driver", localDriver}})
}

func findVolume(call *service.Call, tx *service.Tx) (volume.Volume, error) {
	v, ok := volumes.Get(tx, call.Param("name"))
	if !ok {
		return v, refusal.NotFound("get %s: no such volume", call.Param("name"))
	}
	call.Annotate("volumeName", v.Name)
	return v, nil
}

func createVolume(call *service.Call) error {
	var request volume.CreateRequest
	if err := decode(call, &request); err != nil {
		return err
	} else if request.ClusterVolumeSpec != nil {
		return refusal.NotModelled("a cluster volume")
	}
	return mutateAndReply(call, http.StatusCreated, func(tx *service.Tx) (volume.Volume, error) {
		v, err := ensureVolume(tx, request)
		if err == nil {
			call.Annotate("volumeName", v.Name)
		}
		return v, err
	})
}

func inspectVolume(call *service.Call) error {
	v, err := findVolume(call, call.View())
	if err != nil {
		return err
	}
	return call.JSON(http.StatusOK, v)
}

func listVolumes(call *service.Call) error {
	text := call.Query().Get("filters")
	if _, err := filters.Parse(text); err != nil {
		return refusal.Invalid("error reading volume filters: %v", err)
	}
	set, err := filters.Parse(text, "dangling", "driver", "label", "name")
	if err != nil {
		return err
	}
	dangling, err := set.Bool("dangling", false)
	if err != nil {
		return err
	}
	tx, named := call.View(), set.Pattern("name")
	list := volume.ListResponse{Volumes: []volume.Volume{}}
	for name, v := range volumes.All(tx) {
		if set.Labels(v.Labels) && named(name) && set.Exact("driver", v.Driver) && (set["dangling"] == nil || dangling != volumeInUse(tx, name)) {
			list.Volumes = append(list.Volumes, v)
		}
	}
	return call.JSON(http.StatusOK, list)
}

func deleteVolume(call *service.Call) error {
	return mutateAndReplyStatus(call, http.StatusNoContent, func(tx *service.Tx) error {
		v, err := findVolume(call, tx)
		if err != nil && boolParam(call, "force") {
			return nil
		} else if err != nil {
			return err
		}
		var users []string
		for id := range containersByVolume.All(tx, v.Name) {
			users = append(users, id)
		}
		if len(users) > 0 {
			return refusal.Conflict("remove %s: volume is in use - [%s]", v.Name, strings.Join(users, ", "))
		}
		removeVolume(tx, v.Name)
		return nil
	})
}

func pruneVolumes(call *service.Call) error {
	set, err := filters.Parse(call.Query().Get("filters"), "all", "label", "label!")
	if err != nil {
		return err
	}
	var named bool
	if values := set["all"]; len(values) > 1 {
		return refusal.Invalid("invalid filter 'all=%s': only one value is expected", values)
	} else if len(values) == 1 {
		if named, err = strconv.ParseBool(values[0]); err != nil {
			return refusal.Invalid("invalid filter 'all': %v", err)
		}
	}
	return mutateAndReply(call, http.StatusOK, func(tx *service.Tx) (report volume.PruneReport, err error) {
		report.VolumesDeleted = []string{}
		for name, v := range volumes.All(tx) {
			if _, anonymous := v.Labels[anonymousLabel]; (anonymous || named) && set.Labels(v.Labels) && !volumeInUse(tx, name) {
				tree, _ := files.Get(tx, volumeTree(name))
				report.VolumesDeleted = append(report.VolumesDeleted, name)
				report.SpaceReclaimed += uint64(tree.Size())
				removeVolume(tx, name)
			}
		}
		emitPrune(tx, events.VolumeEventType, report.SpaceReclaimed)
		return report, nil
	})
}
