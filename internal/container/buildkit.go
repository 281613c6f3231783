package container

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/sys/scratch"
)

// runBuildx runs the build with docker buildx. finished is true if the engine has certainly
// stopped working on it.
func (b *imageBuild) runBuildx(ctx context.Context, e *engine.Engine, dockerfile string) (finished bool, err error) {
	dir, err := scratch.New()
	if err != nil {
		return true, err
	}
	defer func() { err = errors.Join(err, dir.Remove()) }()
	args, err := b.buildxArgs(dir.Path, dockerfile)
	if err != nil {
		return true, err
	}
	_, err = e.CLI(ctx, nil, args...)
	if failed, ok := errors.AsType[*engine.CLIError](err); ok {
		// An "rpc error" is a lost connection, and not the builder's verdict.
		return !strings.Contains(failed.Output, "rpc error"), fmt.Errorf("docker buildx build: %w", err)
	}
	return err == nil, err
}

// buildxArgs writes the Dockerfile, the secrets and the context into dir, and returns the
// command that builds from them.
func (b *imageBuild) buildxArgs(dir, dockerfile string) ([]string, error) {
	file := filepath.Join(dir, "Dockerfile")
	if err := os.WriteFile(file, []byte(dockerfile), 0o600); err != nil {
		return nil, err
	}
	args := []string{"buildx", "build", "--load", "--progress=plain", "--file=" + file, "--tag=" + b.name, "--target=" + b.Target}
	if p := b.platform; p != nil {
		args = append(args, "--platform="+path.Join(p.OS, p.Architecture, p.Variant))
	}
	// The labels differ in every build. Given as flags, they are not part of any cache key.
	for key, value := range b.labels {
		args = append(args, "--label="+key+"="+value)
	}
	for key, value := range b.Args { // buildx adds the CLI's proxies itself
		args = append(args, "--build-arg="+key+"="+value)
	}
	for i, id := range slices.Sorted(maps.Keys(b.Secrets)) {
		source := filepath.Join(dir, "secret"+strconv.Itoa(i))
		var spec strings.Builder
		err := errors.Join(
			os.WriteFile(source, []byte(b.Secrets[id]), 0o600),
			csv.NewWriter(&spec).WriteAll([][]string{{"type=file", "id=" + id, "src=" + source}}),
		)
		if err != nil {
			return nil, err
		}
		args = append(args, "--secret="+strings.TrimSuffix(spec.String(), "\n"))
	}
	folder, err := writeContext(dir, b.files)
	return append(args, folder), err
}

// writeContext copies a build context into a new folder in dir, and returns its path.
//
// BuildKit remembers a context by its folder's name, and does not read a file again if its
// size and time are unchanged. Files of an embed.FS have no time, so the folder is named
// for its contents.
func writeContext(dir string, files []packedFile) (string, error) {
	folder := filepath.Join(dir, "context")
	if err := os.Mkdir(folder, 0o755); err != nil {
		return "", err
	}
	hash := sha256.New()
	err := sendArchive(files, func(archive io.Reader) error { return unpackContext(io.TeeReader(archive, hash), folder) })
	if err != nil {
		return "", fmt.Errorf("copying the build context: %w", err)
	}
	named := fmt.Sprintf("%s-%.16x", folder, hash.Sum(nil))
	return named, os.Rename(folder, named)
}

// unpackContext unpacks an archive from [pack], with its modes and times. The owner can
// always read the files and remove the folders.
func unpackContext(source io.Reader, folder string) error {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	var made []*tar.Header
	for archive := tar.NewReader(source); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if err := unpackEntry(root, header, archive); err != nil {
			return err
		}
		if header.Typeflag != tar.TypeSymlink {
			made = append(made, header)
		}
	}
	// This comes last, because making a file changes the time of its folder.
	for _, header := range made {
		mode := header.FileInfo().Mode() | 0o400
		if mode.IsDir() {
			mode |= 0o700
		}
		if err := errors.Join(root.Chtimes(header.Name, header.ModTime, header.ModTime), root.Chmod(header.Name, mode)); err != nil {
			return err
		}
	}
	return nil
}

func unpackEntry(root *os.Root, header *tar.Header, content io.Reader) error {
	if err := makeParents(root, header.Name); err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return root.Mkdir(header.Name, 0o700)
	case tar.TypeSymlink:
		return root.Symlink(header.Linkname, header.Name)
	}
	file, err := root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// makeParents makes the missing folders above name, with mode 0755 whatever the umask. An
// ignored folder has no entry, even if a file in it is included again.
func makeParents(root *os.Root, name string) error {
	dir := path.Dir(name)
	if _, err := root.Lstat(dir); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return errors.Join(makeParents(root, dir), root.Mkdir(dir, 0o755), root.Chmod(dir, 0o755))
}
