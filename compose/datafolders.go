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
	"regexp"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/image"
)

// folderCopy is a folder to copy into the volume that a service mounts.
type folderCopy struct{ source, service, target string }

// replaceDataFolders gives the stack a volume of its own in place of each bind mount such as
// ./pgdata:/var/lib/postgresql/data. Other tests and the developer's stack keep their data in
// that folder too. It does the same for a volume that is backed by such a folder. It returns
// the folders to copy into those volumes.
func (p *project) replaceDataFolders(images map[string]*image.InspectResponse) (copies []folderCopy, _ error) {
	volumes := map[string]string{} // the key of each folder's volume
	for name, service := range p.services() {
		for _, mount := range service.items("volumes") {
			source, target := mount.path("source"), mount.path("target")
			if mount["read_only"] == true {
				continue
			}
			holdsData := inImageVolume(images[name], target) || p.namedLikeData(source, target)
			if mount.text("type") == "volume" && holdsData {
				if device := p.detachDevice(source); filepath.IsAbs(device) && isDir(device) {
					copies = append(copies, folderCopy{device, name, target})
				}
			}
			if mount.text("type") != "bind" || volumes[source] != "" || p.meantToBeShared(source) {
				continue
			}
			switch _, err := os.Stat(source); {
			case err == nil && databaseFile.MatchString(source) && !isDir(source):
				return nil, fmt.Errorf("service %s would write to your own %s, and a single file cannot be replaced by a volume: mount its folder instead, or give the path of a copy through Options.Env", name, source)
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
				// A bind mount hides the image's own files, so a copy must not get them either.
				if slices.ContainsFunc(copies, func(c folderCopy) bool { return c.source == mount.path("source") }) {
					mount.ensure("volume")["nocopy"] = true
				}
				mount["type"], mount["source"] = "volume", key
				delete(mount, "bind")
			}
		}
	}
	return copies, nil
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

// dataName matches a path that has a part such as data, pgdata, db or .storage.
var dataName = regexp.MustCompile(`(?i)(^|[-_./])([a-z0-9]*data|db|database|storage|volumes?|uploads|bitnami)($|[-_./])`)

var databaseFile = regexp.MustCompile(`\.(db|sqlite3?|duckdb)$`)

// namedLikeData reports whether a mount's paths say that it holds data. Many images, such as
// Elasticsearch's, declare no VOLUME.
func (p *project) namedLikeData(source, target string) bool {
	if strings.HasPrefix(source, "/var/lib/docker/") || strings.HasPrefix(source, "/var/lib/") && strings.HasSuffix(target, source) {
		return false // the service is meant to see the host's own state, as a monitor or a backup is
	}
	if relative, err := filepath.Rel(p.dir, source); err == nil {
		source = filepath.ToSlash(relative)
	}
	return strings.HasPrefix(target, "/var/lib/") || dataName.MatchString(strings.ReplaceAll(source+"/"+target, "testdata", ""))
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

func (p *project) fillVolumes(ctx context.Context, copies []folderCopy, containers []container) error {
	for _, folder := range copies {
		i := slices.IndexFunc(containers, func(c container) bool { return c.service == folder.service })
		if i < 0 {
			continue // the service has no replicas
		}
		if err := p.group.CopyFolder(ctx, containers[i].Container, folder.source, folder.target); err != nil {
			return fmt.Errorf("service %s keeps its data in %s, so the test needs a copy of that folder (or mount a named volume there, in an override file): %w", folder.service, folder.source, err)
		}
	}
	return nil
}
