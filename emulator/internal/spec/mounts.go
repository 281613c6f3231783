package spec

import (
	"cmp"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
)

// Mount is a mount as inspection shows it, with the further settings from the
// create request.
type Mount struct {
	container.MountPoint
	Subpath string `json:",omitempty"`
	// Anonymous marks a volume that was made for the container, and can be removed
	// with it.
	Anonymous bool `json:",omitempty"`
	// Volume describes the volume to create, if it does not exist.
	Volume mount.VolumeOptions `json:"-"`
}

// Mounts reads the Binds and Mounts of a host configuration, which has passed [Validate].
func Mounts(h *container.HostConfig) ([]Mount, error) {
	var mounts []Mount
	taken := map[string]bool{}
	for target := range h.Tmpfs {
		taken[target] = true
	}
	add := func(m Mount) error {
		if taken[m.Destination] {
			return refusal.Invalid("Duplicate mount point: %s", m.Destination)
		}
		taken[m.Destination] = true
		mounts = append(mounts, m)
		return nil
	}
	for _, bind := range h.Binds {
		m, err := ParseBind(bind)
		if err != nil {
			return nil, err
		}
		if m.Type == mount.TypeVolume && h.VolumeDriver != "" {
			m.Volume.DriverConfig = &mount.Driver{Name: h.VolumeDriver}
		}
		if err := add(m); err != nil {
			return nil, err
		}
	}
	for _, given := range h.Mounts {
		if given.Type == mount.TypeImage {
			return nil, refusal.NotModelled("a mount of type image")
		}
		m := mountOf(given)
		if m.Type == mount.TypeVolume {
			m.Mode = "z"
		}
		if err := add(m); err != nil {
			return nil, err
		}
	}
	return mounts, nil
}

func mountOf(given mount.Mount) Mount {
	m := Mount{MountPoint: container.MountPoint{Type: given.Type, Destination: path.Clean(given.Target), RW: !given.ReadOnly}}
	switch given.Type {
	case mount.TypeVolume:
		m.Name, m.Driver, m.Anonymous = given.Source, "local", given.Source == ""
		if o := given.VolumeOptions; o != nil {
			m.Volume, m.Subpath = *o, o.Subpath
		}
	case mount.TypeBind:
		m.Source, m.Propagation = path.Clean(given.Source), mount.PropagationRPrivate
		if o := given.BindOptions; o != nil {
			m.Propagation = cmp.Or(o.Propagation, m.Propagation)
		}
	}
	return m
}

// modeKinds groups the options of a bind; it may have one of each kind.
var modeKinds = map[string]string{
	"ro": "access", "rw": "access", "z": "label", "Z": "label", "nocopy": "copy",
	"consistent": "consistency", "cached": "consistency", "delegated": "consistency",
	"private": "propagation", "rprivate": "propagation", "shared": "propagation",
	"rshared": "propagation", "slave": "propagation", "rslave": "propagation",
}

func parseMode(mode string) (options map[string]string, ok bool) {
	if mode == "" {
		return nil, true
	}
	options = map[string]string{}
	for option := range strings.SplitSeq(mode, ",") {
		kind := modeKinds[option]
		if kind == "" || options[kind] != "" {
			return nil, false
		}
		options[kind] = option
	}
	return options, true
}

// ParseBind reads [source:]target[:options]. The engine does not classify
// these errors, so they are 500s.
func ParseBind(text string) (Mount, error) {
	malformed := "invalid volume specification: '" + text + "'"
	parts := strings.SplitN(text, ":", 4)
	given, mode := mount.Mount{Type: mount.TypeVolume, Target: parts[0]}, ""
	if len(parts) > 1 {
		given.Source, given.Target = parts[0], parts[1]
	}
	if len(parts) > 2 {
		mode = parts[2]
	}
	if _, targetIsMode := parseMode(given.Target); parts[0] == "" || len(parts) == 4 || len(parts) == 2 && targetIsMode {
		return Mount{}, refusal.Failed("%s", malformed)
	}
	options, ok := parseMode(mode)
	if !ok {
		return Mount{}, refusal.Failed("invalid mode: %s", mode)
	}
	if path.IsAbs(given.Source) {
		given.Type = mount.TypeBind
	}
	given.ReadOnly = options["access"] == "ro"
	if options["copy"] != "" {
		given.VolumeOptions = &mount.VolumeOptions{NoCopy: true}
	}
	if p := options["propagation"]; p != "" {
		given.BindOptions = &mount.BindOptions{Propagation: mount.Propagation(p)}
	}
	if err := validateMount(given); err != nil {
		return Mount{}, refusal.Failed("%s: %v", malformed, err)
	}
	m := mountOf(given)
	if m.Mode = mode; m.Type == mount.TypeVolume && mode == "" {
		m.Mode = "z"
	}
	return m, nil
}

func validateMountOptions(h *container.HostConfig) error {
	for _, m := range h.Mounts {
		const misplaced = "%s must not be specified on mount type %q"
		if err := cmp.Or(
			rule(m.VolumeOptions != nil && m.Type != mount.TypeVolume, misplaced, "VolumeOptions", m.Type),
			rule(m.BindOptions != nil && m.Type != mount.TypeBind, misplaced, "BindOptions", m.Type),
			rule(m.TmpfsOptions != nil && m.Type != mount.TypeTmpfs, misplaced, "TmpfsOptions", m.Type),
		); err != nil {
			return err
		}
	}
	return nil
}

// ValidateVersion refuses mount settings that are newer than the client's API
// version. before reports whether that version is older than the given one.
func ValidateVersion(h *container.HostConfig, before func(version string) bool) error {
	for _, m := range h.Mounts {
		if err := cmp.Or(
			rule(before("1.45") && m.VolumeOptions != nil && m.VolumeOptions.Subpath != "", "VolumeOptions.Subpath needs API v1.45 or newer"),
			rule(before("1.48") && m.Type == mount.TypeImage, `Mount type "Image" needs API v1.48 or newer`),
		); err != nil {
			return err
		}
	}
	return nil
}

func validateMount(m mount.Mount) error {
	const missing, extra = "field %s must not be empty", "field %s must not be specified"
	bind, volume, tmpfs := m.Type == mount.TypeBind, m.Type == mount.TypeVolume, m.Type == mount.TypeTmpfs
	var subpath string
	if m.VolumeOptions != nil {
		subpath = m.VolumeOptions.Subpath
	}
	var propagation mount.Propagation
	if m.BindOptions != nil {
		propagation = m.BindOptions.Propagation
	}
	err := cmp.Or(
		rule(m.Target == "", missing, "Target"),
		validateTarget(m.Target),
		rule(!bind && !volume && !tmpfs && m.Type != mount.TypeImage, "mount type unknown"),
		rule(bind && m.Source == "", missing, "Source"),
		rule(bind && propagation != "" && !slices.Contains(mount.Propagations, propagation), "invalid propagation mode: %s", propagation),
		rule(bind && m.VolumeOptions != nil, extra, "VolumeOptions"),
		rule(!bind && m.BindOptions != nil, extra, "BindOptions"),
		rule(m.Type != mount.TypeImage && m.ImageOptions != nil, extra, "ImageOptions"),
		rule(bind && !path.IsAbs(m.Source), notAbsolute, m.Source),
		rule(subpath != "" && m.Source == "", "must not set Subpath when using anonymous volumes"),
		rule(subpath != "" && !fs.ValidPath(path.Clean(subpath)), "subpath must be a relative path within the volume"),
		rule(volume && m.ReadOnly && m.Source == "", "must not set ReadOnly mode when using anonymous volumes"),
		rule(tmpfs && m.Source != "", extra, "Source"),
	)
	return rule(err != nil, "invalid mount config for type %q: %v", m.Type, err)
}

const notAbsolute = "invalid mount path: '%s' mount path must be absolute"

func validateTarget(target string) error {
	return cmp.Or(
		rule(path.Clean(target) == "/", "invalid specification: destination can't be '/'"),
		rule(!path.IsAbs(target), notAbsolute, target),
	)
}

func validateTmpfs(tmpfs map[string]string) error {
	for _, target := range slices.Sorted(maps.Keys(tmpfs)) {
		if err := validateTarget(target); err != nil {
			return err
		}
	}
	return nil
}
