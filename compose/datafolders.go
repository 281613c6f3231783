package compose

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/image"

	"github.com/zukhruf-testing/zukhruf/docker"
)

// folderCopy is a folder to copy into the volume that a service mounts.
type folderCopy struct{ source, service, target string }

// replaceDataFolders gives the stack a volume of its own in place of each bind mount such as
// ./pgdata:/var/lib/postgresql/data. Other tests and the developer's stack keep their data in
// that folder too. It does the same for a volume that is backed by such a folder. It returns
// the folders to copy into those volumes.
func (p *project) replaceDataFolders(images map[string]*image.InspectResponse) (copies []folderCopy) {
	volumes := map[string]string{} // the key of each folder's volume
	for name, service := range p.services() {
		for _, mount := range service.items("volumes") {
			source, target := mount.path("source"), mount.path("target")
			if mount["read_only"] == true {
				continue
			}
			holdsData := inImageVolume(images[name], target)
			if mount.text("type") == "volume" && holdsData {
				if device := p.detachDevice(source); filepath.IsAbs(device) && isDir(device) {
					copies = append(copies, folderCopy{device, name, target})
				}
			}
			if mount.text("type") != "bind" || volumes[source] != "" || p.meantToBeShared(source) {
				continue
			}
			switch _, err := os.Stat(source); {
			case holdsData && isDir(source):
				copies = append(copies, folderCopy{source, name, target})
			case errors.Is(err, fs.ErrNotExist) && (holdsData || p.contains(source)) && mount["bind"] != nil && mount.child("bind")["create_host_path"] != false:
				// The engine would create the folder, as root, and leave it there.
			default:
				continue
			}
			volumes[source] = fmt.Sprintf("zukhruf-folder-%d", len(volumes)+1)
			volume := p.model.ensure("volumes").ensure(volumes[source])
			volume["name"] = p.group.Name + "_" + volumes[source]
			p.label(volume)
		}
	}
	for _, service := range p.services() {
		for _, mount := range service.items("volumes") {
			if key := volumes[mount.path("source")]; key != "" && mount.text("type") == "bind" {
				mount["type"], mount["source"] = "volume", key
				delete(mount, "bind")
			}
		}
	}
	return copies
}

// contains reports whether a path is at or below the project's folder.
func (p *project) contains(path string) bool {
	relative, _ := filepath.Rel(p.dir, path) // empty, which is not local, if it fails
	return filepath.IsLocal(relative)
}

// meantToBeShared reports whether a bind mount's source cannot be a folder of the developer's
// data. That holds for the project's folder and those above it, for /tmp, and for a folder
// outside the project that the test gives in Options.Env.
func (p *project) meantToBeShared(source string) bool {
	toProject, _ := filepath.Rel(source, p.dir)
	return filepath.IsLocal(toProject) || source == "/tmp" ||
		!p.contains(source) && slices.Contains(slices.Collect(maps.Values(p.Env)), source)
}

// detachDevice makes an ordinary volume of one whose driver_opts name a folder, a disk or a
// network share. It returns that device, or "".
func (p *project) detachDevice(key string) string {
	volume := p.model.child("volumes").child(key)
	options := volume.child("driver_opts")
	if volume.external() || options.text("device") == "" || options.text("type") == "tmpfs" {
		return ""
	}
	delete(volume, "driver")
	delete(volume, "driver_opts")
	return options.path("device")
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// inImageVolume reports whether target is at or below a VOLUME of the image, which is where
// an image keeps its data.
func inImageVolume(found *image.InspectResponse, target string) bool {
	if found.Config == nil {
		return false
	}
	for volume := range found.Config.Volumes {
		if strings.HasPrefix(path.Clean(target)+"/", path.Clean(volume)+"/") {
			return true
		}
	}
	return false
}

func fillVolumes(ctx context.Context, copies []folderCopy, containers []container) error {
	for _, folder := range copies {
		i := slices.IndexFunc(containers, func(c container) bool { return c.service == folder.service })
		if i < 0 {
			continue // the service has no replicas
		}
		if err := containers[i].CopyTo(ctx, docker.File{FS: os.DirFS(folder.source), Target: folder.target}); err != nil {
			return fmt.Errorf("service %s keeps its data in %s, so the test needs a copy of that folder (or mount a named volume there, in an override file): %w", folder.service, folder.source, err)
		}
	}
	return nil
}
