package kubernetes

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/internal/engine/backend"
)

// Files that are copied in before the start travel as an archive in Secrets. An init container
// unpacks it into a volume, and each file or new folder is mounted from there. So the image
// needs no tools, and the container can change its files. After the start, copying runs tar
// in the container.
const (
	partKey = "part"
	// partSize is below the 1 MiB that a Secret may hold.
	partSize = 1000 << 10
	maxParts = 16
)

func partName(id string, index int) string { return fmt.Sprintf("%s-files-%d", objectName(id), index) }

// fileSet is the files of a draft.
type fileSet struct {
	compressed bytes.Buffer
	compressor *gzip.Writer
	archive    *tar.Writer
	types      map[string]byte   // the tar type of each absolute path
	accounts   map[string]string // the text of /etc/passwd and /etc/group, if they are among the files
	parts      [][]byte          // the archive, once it is sealed
}

// add adds the entries of a tar archive that is to be unpacked in dir.
func (s *fileSet) add(dir string, archive io.Reader) error {
	if s.archive == nil {
		s.compressor, s.types, s.accounts = gzip.NewWriter(&s.compressed), map[string]byte{}, map[string]string{}
		s.archive = tar.NewWriter(s.compressor)
	}
	for entries := tar.NewReader(archive); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		name := path.Join("/", dir, header.Name)
		// Without names, tar uses the owner's ids, and not its own image's accounts.
		s.types[name], header.Name, header.Uname, header.Gname = header.Typeflag, name[1:], "", ""
		if err := s.archive.WriteHeader(header); err != nil {
			return err
		}
		if name == "/etc/passwd" || name == "/etc/group" {
			var text strings.Builder
			_, err = io.Copy(io.MultiWriter(s.archive, &text), entries)
			s.accounts[name] = text.String()
		} else {
			_, err = io.Copy(s.archive, entries)
		}
		if err != nil {
			return err
		}
		if s.compressed.Len() > maxParts*partSize {
			return fmt.Errorf("%w; CopyTo has no limit", Unsupported(fmt.Sprintf("copying in more than %d MB, compressed, before the start", maxParts)))
		}
	}
}

func (s *fileSet) seal() error {
	if len(s.types) == 0 {
		return nil
	}
	err := errors.Join(s.archive.Close(), s.compressor.Close())
	s.parts = slices.Collect(slices.Chunk(s.compressed.Bytes(), partSize))
	return err
}

// mountPoints returns the paths that are not inside another. Only a folder that the image lacks
// is among the types, so these hide nothing that should be seen.
func (s *fileSet) mountPoints() (points []string) {
	for name := range s.types {
		dir := path.Dir(name)
		for dir != "/" && s.types[dir] != tar.TypeDir {
			dir = path.Dir(dir)
		}
		if dir == "/" {
			points = append(points, name)
		}
	}
	slices.Sort(points)
	return points
}

// hasFolder reports whether unpacking the files makes that folder.
func (s *fileSet) hasFolder(dir string) bool {
	for name := range s.types {
		if strings.HasPrefix(name, dir+"/") {
			return true
		}
	}
	return s.types[dir] == tar.TypeDir
}

// placeLinks has the folder of each link mounted, since a link itself cannot be. That folder must be new.
func (e *Engine) placeLinks(ctx context.Context, d *draft) error {
	for _, name := range d.files.mountPoints() {
		dir := path.Dir(name)
		if d.files.types[name] != tar.TypeSymlink || d.files.types[dir] == tar.TypeDir {
			continue
		}
		podName, err := e.podForReading(ctx, d.ID)
		if err != nil {
			return err
		}
		if _, err := e.stat(ctx, podName, dir); !errdefs.IsNotFound(err) {
			return cmp.Or(err, Unsupported("copying the link "+name+" into a folder of the image before the start"))
		}
		d.files.types[dir] = tar.TypeDir
	}
	return nil
}

func (b *podBuilder) addFiles(d *draft) {
	points := d.files.mountPoints()
	if len(points) == 0 {
		return
	}
	const files = "files"
	b.spec.Volumes = append(b.spec.Volumes, volume{Name: files, EmptyDir: new(emptyDir)})
	b.setupMounts = append(b.setupMounts, volumeMount{Name: files, MountPath: "/" + files})
	for i := range d.files.parts {
		v := volume{Name: fmt.Sprintf("part-%02d", i)}
		v.Secret.SecretName = partName(d.ID, i)
		b.spec.Volumes = append(b.spec.Volumes, v)
		b.setupMounts = append(b.setupMounts, volumeMount{Name: v.Name, MountPath: "/" + v.Name})
	}
	b.setup = append(b.setup, "cat /part-*/"+partKey+" | tar xzf - -C /"+files)
	for _, point := range points {
		b.main.VolumeMounts = append(b.main.VolumeMounts, volumeMount{Name: files, MountPath: point, SubPath: point[1:]})
	}
}

// CopyToContainer unpacks an archive in a container.
func (e *Engine) CopyToContainer(ctx context.Context, id string, o client.CopyToContainerOptions) (none client.CopyToContainerResult, _ error) {
	if d := e.draft(id); d != nil {
		return none, d.files.add(o.DestinationPath, o.Content)
	}
	p, err := e.find(ctx, id)
	if err != nil {
		return none, err
	} else if p.state() == container.StateCreated { // another process has given this shared server the same files
		_, err := io.Copy(io.Discard, o.Content)
		return none, err
	} else if !p.running() {
		return none, errStopped()
	}
	// A file that was copied in before the start is a mount, which can be written but not replaced.
	command := []string{"tar", "xf", "-", "--overwrite", "--numeric-owner", "-C", o.DestinationPath}
	return none, explainCopy(e.api.run(ctx, p.Metadata.Name, backend.Command{Args: command, Stdin: o.Content}))
}

func errStopped() error {
	return Unsupported("copying files into or out of a container that has exited")
}

func explainCopy(err error) error {
	if err != nil && strings.Contains(err.Error(), "executable file") {
		return fmt.Errorf("on Kubernetes this needs sh and tar in the image: %w", err)
	}
	return err
}

// ContainerStatPath says whether a path is a file, a folder or a link.
func (e *Engine) ContainerStatPath(ctx context.Context, id string, o client.ContainerStatPathOptions) (none client.ContainerStatPathResult, _ error) {
	if d := e.draft(id); d != nil && d.files.hasFolder(path.Clean(o.Path)) {
		return client.ContainerStatPathResult{Stat: container.PathStat{Name: path.Base(o.Path), Mode: fs.ModeDir}}, nil
	}
	podName, err := e.podForReading(ctx, id)
	if err != nil {
		return none, err
	}
	stat, err := e.stat(ctx, podName, o.Path)
	return client.ContainerStatPathResult{Stat: stat}, err
}

func (e *Engine) stat(ctx context.Context, podName, name string) (container.PathStat, error) {
	const script = `if [ -L "$1" ]; then printf l; readlink -f "$1"; elif [ -d "$1" ]; then printf d; elif [ -e "$1" ]; then printf f; fi`
	output, err := e.api.shell(ctx, podName, script, path.Join("/", name))
	stat := container.PathStat{Name: path.Base(name)}
	switch {
	case err != nil:
		return stat, explainCopy(err)
	case output == "":
		return stat, errdefs.ErrNotFound.WithMessage("the container has no file " + name)
	case output[0] == 'l':
		stat.Mode, stat.LinkTarget = fs.ModeSymlink, strings.TrimSuffix(output[1:], "\n")
	case output[0] == 'd':
		stat.Mode = fs.ModeDir
	}
	return stat, nil
}

// CopyFromContainer returns an archive of a file or folder.
func (e *Engine) CopyFromContainer(ctx context.Context, id string, o client.CopyFromContainerOptions) (result client.CopyFromContainerResult, _ error) {
	var archive bytes.Buffer
	result.Content = io.NopCloser(&archive)
	if d := e.draft(id); d != nil && d.files.accounts[o.SourcePath] != "" { // a File's Owner is being looked up
		text, entries := d.files.accounts[o.SourcePath], tar.NewWriter(&archive)
		headerErr := entries.WriteHeader(&tar.Header{Name: path.Base(o.SourcePath), Size: int64(len(text))})
		_, err := io.WriteString(entries, text)
		return result, errors.Join(headerErr, err, entries.Close())
	}
	podName, err := e.podForReading(ctx, id)
	if err != nil {
		return result, err
	}
	if result.Stat, err = e.stat(ctx, podName, o.SourcePath); err != nil {
		return result, err
	}
	name := path.Join("/", o.SourcePath)
	command := []string{"tar", "cf", "-", "-C", path.Dir(name), "./" + strings.TrimPrefix(path.Base(name), "/")}
	// A reader stops at the archive's end, so it would miss tar's complaint about a file that it
	// could not read. The whole archive is therefore fetched first.
	return result, explainCopy(e.api.run(ctx, podName, backend.Command{Args: command, Stdout: &archive}))
}

// podForReading returns the name of a running pod that has the container's files. For a draft,
// it starts a sample of the image, which runs only a shell.
func (e *Engine) podForReading(ctx context.Context, id string) (string, error) {
	d := e.draft(id)
	if d == nil {
		p, err := e.find(ctx, id)
		switch {
		case err != nil:
			return "", err
		case p.state() == container.StateCreated: // another process is starting this shared server
			return p.Metadata.Name, e.awaitPod(ctx, id, (*pod).started)
		case !p.running():
			return "", errStopped()
		}
		return p.Metadata.Name, nil
	}
	if d.sample != "" {
		return objectName(d.sample), nil
	}
	sample, err := e.ContainerCreate(ctx, client.ContainerCreateOptions{
		Name: "a sample for " + d.ID, Platform: d.platform,
		Config:     &container.Config{Image: d.Image, Entrypoint: []string{"sh"}, OpenStdin: true},
		HostConfig: &container.HostConfig{Resources: container.Resources{Memory: helperMemory, NanoCPUs: helperCPUs}},
	})
	if err != nil {
		return "", err
	}
	d.sample = sample.ID
	if _, err = e.ContainerStart(ctx, d.sample, client.ContainerStartOptions{}); errors.Is(err, errCannotRun) {
		err = fmt.Errorf("on Kubernetes, an image needs sh for a user's name, a File's Owner or a tree of files: %w", err)
	}
	return objectName(d.sample), err
}

func (e *Engine) removeSample(ctx context.Context, d *draft) error {
	if d.sample == "" {
		return nil
	}
	if _, err := e.deletePod(ctx, d.sample, true); !errdefs.IsNotFound(err) {
		return err
	}
	return nil
}

// resolveUser sets a draft's ids from its user[:group]. A pod takes no names.
func (e *Engine) resolveUser(ctx context.Context, d *draft) (err error) {
	user, group, hasGroup := strings.Cut(d.Config.User, ":")
	if user != "" {
		d.uid, err = e.lookUpID(ctx, d, "/etc/passwd", user)
	}
	if hasGroup && err == nil {
		d.gid, err = e.lookUpID(ctx, d, "/etc/group", group)
	}
	return err
}

func (e *Engine) lookUpID(ctx context.Context, d *draft, file, name string) (*int, error) {
	if id, err := strconv.Atoi(cmp.Or(map[string]string{"root": "0"}[name], name)); err == nil {
		return &id, nil
	}
	text, copied := d.files.accounts[file]
	if !copied {
		podName, err := e.podForReading(ctx, d.ID)
		if err != nil {
			return nil, err
		}
		if text, err = e.api.shell(ctx, podName, `cat "$1"`, file); err != nil {
			return nil, err
		}
	}
	for line := range strings.Lines(text) {
		if columns := strings.Split(line, ":"); len(columns) > 2 && columns[0] == name {
			id, err := strconv.Atoi(columns[2])
			return &id, err
		}
	}
	return nil, fmt.Errorf("Options.User: %q is not in the container's %s", name, file)
}
