package compose

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/image"

	"github.com/zukhruf-testing/zukhruf/docker"
)

// folderCopy is a folder of the project to copy into the volume that a service mounts.
type folderCopy struct{ source, service, target string }

// replaceDataFolders gives the stack a volume of its own in place of each bind mount such as
// ./pgdata:/var/lib/postgresql/data. Other tests and the developer's stack keep their data in
// that folder too. It returns the folders to copy into those volumes.
func (p *project) replaceDataFolders(images map[string]*image.InspectResponse) (copies []folderCopy) {
	volumes := map[string]string{} // the key of each folder's volume
	for name, service := range p.services() {
		for _, mount := range service.items("volumes") {
			source, target := mount.path("source"), mount.path("target")
			relative, _ := filepath.Rel(p.dir, source) // empty, which is not local, if it fails
			if mount.text("type") != "bind" || mount["read_only"] == true || !filepath.IsLocal(relative) || relative == "." || volumes[source] != "" {
				continue
			}
			switch info, err := os.Stat(source); {
			case err == nil && info.IsDir() && inImageVolume(images[name], target):
				copies = append(copies, folderCopy{source, name, target})
			case errors.Is(err, fs.ErrNotExist) && mount["bind"] != nil && mount.child("bind")["create_host_path"] != false:
				// The engine would create the folder in the project, as root, and leave it there.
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
