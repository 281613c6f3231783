package container

import (
	"archive/tar"
	"fmt"
	"io/fs"
	"runtime"
	"time"
)

// keepAttributes gives an entry of a build context the mode and time that
// docker build would. Where the file system has no real mode, the entry keeps
// the default that it has.
func keepAttributes(header *tar.Header, info fs.FileInfo) error {
	source, err := tar.FileInfoHeader(info, "")
	if err != nil {
		return err
	}
	header.ModTime = source.ModTime.Truncate(time.Second)
	switch {
	case lacksRealMode(info):
	case runtime.GOOS == "windows" && info.Sys() != nil:
		header.Mode = source.Mode&0o755 | 0o111 // Windows cannot tell which files are programs
	default:
		header.Mode = source.Mode
	}
	return nil
}

// lacksRealMode reports true for every file of an embed.FS, which calls them all
// read-only, and for a file of an fstest.MapFS that was given no mode.
func lacksRealMode(info fs.FileInfo) bool {
	if info.Sys() != nil {
		return false
	}
	// fs.Sub hides the type of an embed.FS, but not that of its files.
	return fmt.Sprintf("%T", info) == "*embed.file" || info.Mode().Perm() == 0 || info.Mode() == fs.ModeDir|0o555
}
