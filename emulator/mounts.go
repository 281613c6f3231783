package emulator

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/api/types/volume"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/spec"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/vfs"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// files holds each file tree that has been written to. A container's own tree
// has the container's id, and the functions below give the ids of volumes and
// tmpfs mounts.
var files = service.NewCollection[vfs.Tree]("docker-files").Display(displayTree).Growth(vfs.Tree.WrittenSince)

func volumeTree(name string) string      { return "volume:" + name }
func tmpfsTree(id, target string) string { return "tmpfs:" + id + ":" + target }

// maxMounts limits a container's mounts, because every file operation searches
// them.
const maxMounts = 1024

var errTooManyMounts = refusal.Invalid("Mockingbird: a container can have at most %d mounts", maxMounts)

// mountsOf resolves a new container's mounts, and creates the volumes that they need.
func mountsOf(tx *service.Tx, c containerRecord) ([]spec.Mount, error) {
	byTarget, err := mountsFromOthers(tx, c.Host.VolumesFrom)
	if err != nil {
		return nil, err
	}
	own, err := spec.Mounts(c.Host)
	if err != nil {
		return nil, err
	}
	for _, m := range own {
		byTarget[m.Destination] = m
	}
	for target := range c.Config.Volumes {
		target = path.Join("/", target)
		if target == "/" {
			return nil, refusal.Invalid("invalid specification: destination can't be '/'")
		}
		_, taken := byTarget[target]
		if _, tmpfs := c.Host.Tmpfs[target]; !taken && !tmpfs {
			byTarget[target] = spec.Mount{
				MountPoint: container.MountPoint{Type: mount.TypeVolume, Destination: target, Driver: localDriver, RW: true},
				Anonymous:  true,
			}
		}
	}
	if len(byTarget)+len(c.Host.Tmpfs) > maxMounts {
		return nil, errTooManyMounts
	}
	var mounts []spec.Mount
	for _, target := range slices.Sorted(maps.Keys(byTarget)) {
		m := byTarget[target]
		if m.Type == mount.TypeVolume {
			request := volume.CreateRequest{Name: m.Name, Labels: m.Volume.Labels}
			if driver := m.Volume.DriverConfig; driver != nil {
				request.Driver, request.DriverOpts = driver.Name, driver.Options
			}
			v, err := ensureVolume(tx, request)
			if err != nil {
				return nil, err
			}
			m.Name, m.Volume = v.Name, mount.VolumeOptions{}
		}
		mounts = append(mounts, m)
	}
	return mounts, nil
}

// mountsFromOthers reads VolumesFrom, whose entries are container[:mode].
func mountsFromOthers(tx *service.Tx, sources []string) (map[string]spec.Mount, error) {
	if len(sources) > maxMounts {
		return nil, errTooManyMounts
	}
	byTarget := map[string]spec.Mount{}
	for _, source := range sources {
		ref, mode, _ := strings.Cut(source, ":")
		if !slices.Contains([]string{"", "ro", "rw", "z", "Z"}, mode) {
			return nil, refusal.Invalid("invalid mode: %s", mode)
		}
		other, err := findContainer(tx, ref)
		if err != nil {
			return nil, refusal.Invalid("%v", err)
		}
		for _, m := range other.Mounts {
			m.RW = m.RW && mode != "ro"
			byTarget[m.Destination] = m
		}
	}
	return byTarget, nil
}

// view returns the container's files. As on the real engine, its processes see
// tmpfs mounts and the kernel's files (withTmpfs), while the archive operations
// see the files that those hide.
func (c containerRecord) view(tx *service.Tx, withTmpfs bool) *vfs.View {
	mounts := []vfs.Mount{{Target: "/", Tree: c.ID, ReadOnly: c.Host.ReadonlyRootfs}}
	for _, m := range c.Mounts {
		at := vfs.Mount{Target: m.Destination, ReadOnly: !m.RW, Subpath: m.Subpath, Bind: m.Type == mount.TypeBind}
		if m.Type == mount.TypeVolume {
			at.Tree = volumeTree(m.Name)
		} else if m.Type == mount.TypeTmpfs {
			if at.Tree = tmpfsTree(c.ID, at.Target); !withTmpfs {
				continue
			}
		}
		mounts = append(mounts, at)
	}
	for target, options := range c.Host.Tmpfs {
		if target = path.Join("/", target); withTmpfs {
			mounts = append(mounts, vfs.Mount{Target: target, Tree: tmpfsTree(c.ID, target), ReadOnly: slices.Contains(strings.Split(options, ","), "ro")})
		}
	}
	trees := map[string]vfs.Tree{c.ID: vfs.Skeleton()}
	for _, m := range mounts {
		if tree, ok := files.Get(tx, m.Tree); ok {
			trees[m.Tree] = tree
		}
	}
	v := vfs.NewView(trees, mounts)
	v.Generated = c.generatedFiles(tx, withTmpfs)
	v.Provide(vfs.File{Path: path.Join("/", c.Config.WorkingDir), Mode: fs.ModeDir | 0o755, ModTime: c.Created})
	return v
}

// editFiles stores what edit does to the view, if it succeeds.
func editFiles(tx *service.Tx, v *vfs.View, edit func(*vfs.View) error) error {
	before := v.Growth()
	if err := edit(v); err != nil {
		return err
	}
	if v.Growth() > before {
		// Files leave some memory free, for the error message of the program that wrote
		// them and for the exec that removes them.
		tx.CheckMemory(tx.Instance().MemoryLimit() / 64)
	}
	changed := v.Changed()
	for _, key := range slices.Sorted(maps.Keys(changed)) {
		files.Put(tx, key, changed[key])
	}
	return nil
}

func (c containerRecord) dropTmpfs(tx *service.Tx) {
	for key := range files.Prefix(tx, tmpfsTree(c.ID, "")) {
		files.Delete(tx, key)
	}
}

func (c containerRecord) checkSubpaths(tx *service.Tx) error {
	for _, m := range c.Mounts {
		if m.Subpath == "" {
			continue
		}
		tree, _ := files.Get(tx, volumeTree(m.Name))
		if _, err := vfs.NewView(map[string]vfs.Tree{"": tree}, []vfs.Mount{{Target: "/"}}).Stat(m.Subpath, true); err != nil {
			name := path.Join(volumePath(m.Name), m.Subpath)
			return refusal.NotFound("cannot access path %s: lstat %s: %v", name, name, err)
		}
	}
	return nil
}

func (c containerRecord) sizes(tx *service.Tx) (written, total int64) {
	tree, _ := files.Get(tx, c.ID)
	size := tree.Size()
	return c.SizeRw + size, c.SizeRootFs + size
}

func (c containerRecord) emitVolumes(tx *service.Tx, action events.Action) {
	for _, m := range c.Mounts {
		if m.Type != mount.TypeVolume {
			continue
		}
		details := []string{"driver", localDriver, "container", c.ID}
		if action == events.ActionMount {
			details = append(details, "destination", m.Destination, "read/write", strconv.FormatBool(m.RW), "propagation", "")
		}
		emit(tx, event{Type: events.VolumeEventType, Action: action, ID: m.Name, Details: details})
	}
}
