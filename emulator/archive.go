package emulator

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"syscall"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/events"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/accounts"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/vfs"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// maxUnpacked is the largest size of an uploaded archive after unpacking.
const maxUnpacked = 1 << 30

// archiveTarget is the file or directory that an archive request names.
type archiveTarget struct {
	container containerRecord
	view      *vfs.View
	file      vfs.File
	base      string // its name in an archive
}

func findArchiveTarget(call *service.Call, tx *service.Tx, follow bool) (a archiveTarget, err error) {
	name := call.Query().Get("path")
	if name == "" {
		return a, refusal.Invalid("bad parameter: pathcannot be empty") // the missing space is the real engine's
	}
	if a.container, err = requestedContainer(call, tx); err != nil {
		return a, err
	}
	// A path that ends in "/" or "/." asks for a directory, so a symbolic link to
	// one is followed.
	clean := path.Join("/", name)
	if a.base = path.Base(clean); path.Base(name) == "." {
		a.base = "."
	}
	wantsDir := a.base == "." || strings.HasSuffix(name, "/")
	a.view = a.container.view(tx, false)
	if a.file, err = a.view.Stat(clean, follow || wantsDir); err == nil && wantsDir && !follow && !a.file.Mode.IsDir() {
		err = syscall.ENOTDIR
	}
	switch {
	case errors.Is(err, vfs.ErrBindMount):
		return a, errBindMount(name)
	case errors.Is(err, syscall.ENOENT):
		return a, refusal.NotFound("Could not find the file %s in container %s", name, call.Param("id"))
	case err != nil:
		return a, refusal.Failed("lstat %s: %v", name, err)
	}
	return a, nil
}

func errBindMount(name string) error {
	return refusal.NotModelled("reaching the host's files through a bind mount (%s)", name)
}

func (a archiveTarget) setStatHeader(call *service.Call) {
	stat := container.PathStat{Name: a.base, Size: a.file.Size(), Mode: a.file.Mode, Mtime: a.file.Info().ModTime()}
	if a.file.Mode&fs.ModeSymlink != 0 {
		var err error
		if stat.LinkTarget, err = a.view.Resolve(a.file.Path, true); err != nil {
			stat.LinkTarget = a.file.Link
		}
	}
	text, _ := json.Marshal(stat) // only a year over 9999 could fail, and ReadArchive allows none
	call.Header().Set("X-Docker-Container-Path-Stat", base64.StdEncoding.EncodeToString(text))
}

func statArchive(call *service.Call) error {
	a, err := findArchiveTarget(call, call.View(), false)
	if err == nil {
		a.setStatHeader(call)
	}
	return err
}

func getArchive(call *service.Call) error {
	var a archiveTarget
	var below []vfs.File
	if err := call.Update(func(tx *service.Tx) (err error) {
		if a, err = findArchiveTarget(call, tx, false); err != nil {
			return err
		}
		var partial bool
		if below, partial = a.view.Below(a.file.Path); partial {
			return errBindMount(a.file.Path)
		}
		a.container.emit(tx, events.ActionArchivePath)
		return nil
	}); err != nil {
		return err
	}
	a.setStatHeader(call)
	call.Header().Set("Content-Type", "application/x-tar")
	call.Flush()
	return vfs.WriteArchive(call, strings.Replace(a.base, "/", ".", 1), append([]vfs.File{a.file}, below...))
}

// unpackedArchive is the body of an upload. Its error is reported after the other
// checks, which is the real engine's order.
type unpackedArchive struct {
	members []vfs.Member
	err     error
}

func unpackArchive(call *service.Call, body io.Reader) any {
	members, err := vfs.ReadArchive(body, maxUnpacked, call.Reserve)
	return unpackedArchive{members, err}
}

func errArchiveTooLarge(limit int64) error {
	return service.Errorf(http.StatusRequestEntityTooLarge, "Mockingbird: %v of %d bytes", vfs.ErrTooLarge, limit)
}

func putArchive(call *service.Call) error {
	upload, _ := call.Unpacked.(unpackedArchive) // no body is an empty archive
	members, unpackErr := upload.members, upload.err
	return mutateAndReplyStatus(call, http.StatusOK, func(tx *service.Tx) error {
		a, err := findArchiveTarget(call, tx, true)
		if err != nil {
			return err
		}
		switch m := a.view.MountOf(a.file.Path); {
		case !a.file.Mode.IsDir():
			return refusal.Invalid("extraction point is not a directory")
		case m.ReadOnly && m.Target == "/":
			return refusal.Invalid("container rootfs is marked read-only")
		case m.ReadOnly:
			return refusal.Invalid("mounted volume is marked read-only")
		case errors.Is(unpackErr, vfs.ErrTooLarge):
			return errArchiveTooLarge(maxUnpacked)
		case errors.Is(unpackErr, syscall.ENOSPC):
			return unpackErr
		case errors.Is(unpackErr, vfs.ErrUnsupported):
			return service.Errorf(http.StatusNotImplemented, "Mockingbird: %v", unpackErr)
		case unpackErr != nil:
			return refusal.Invalid("%v", unpackErr)
		}
		if user := a.container.Config.User; user != "" && boolParam(call, "copyUIDGID") {
			owner := accounts.Lookup(user)
			for i := range members {
				members[i].UID, members[i].GID = owner.UID, owner.GID
			}
		}
		a.container.emit(tx, events.ActionExtractToDir)
		limit := min(maxUnpacked, call.Instance.MemoryLimit())
		err = editFiles(tx, a.view, func(v *vfs.View) error {
			return v.Extract(a.file.Path, members, boolParam(call, "noOverwriteDirNonDir"), limit)
		})
		if errors.Is(err, vfs.ErrBindMount) {
			return errBindMount(a.file.Path)
		} else if errors.Is(err, vfs.ErrTooLarge) {
			return errArchiveTooLarge(limit)
		}
		return err
	})
}
