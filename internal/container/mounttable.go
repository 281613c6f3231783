package container

import (
	"fmt"
	"path"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
)

// mountTable maps a container's mount points to descriptions for error messages. The
// description is empty for a mount that the engine can copy into and out of.
type mountTable map[string]string

func mountsOf(host *container.HostConfig) mountTable {
	table := mountTable{"/dev": "the tmpfs /dev", "/proc": "the kernel's /proc", "/sys": "the kernel's /sys"}
	for target := range host.Tmpfs {
		table[path.Clean(target)] = "the tmpfs " + target
	}
	for _, m := range host.Mounts {
		table[path.Clean(m.Target)] = ""
		if m.Type == mount.TypeTmpfs {
			table[path.Clean(m.Target)] = "the tmpfs " + m.Target
		}
	}
	return table
}

// checkCopyable returns an error if name is on a mount that the engine's copy does not
// see. The engine would report success, but would use the files underneath the mount.
func (t mountTable) checkCopyable(name string) error {
	for dir := path.Join("/", name); dir != "/"; dir = path.Dir(dir) {
		if hidden, mounted := t[dir]; hidden != "" {
			return fmt.Errorf("%s is on %s, which the engine cannot copy into or out of; a command in the container can", name, hidden)
		} else if mounted {
			break
		}
	}
	return nil
}
