package shell

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"path"
	"strings"
	"syscall"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/vfs"
)

// eachFile runs a file operation for each operand, and reports failures as problem.
func (c *call) eachFile(problem string, do func(v *vfs.View, name string) error) error {
	if len(c.operands) == 0 {
		return errOperands
	}
	for _, name := range c.operands {
		c.report(problem, name, c.withFile(c.ctx, name, do))
	}
	return nil
}

// createNew stores f, whose path must be free.
func createNew(v *vfs.View, f vfs.File) (err error) {
	if _, err := v.Stat(f.Path, false); err == nil {
		return syscall.EEXIST
	}
	if f.Path, err = v.Resolve(f.Path, false); err != nil {
		return err
	}
	return v.Put(f)
}

// withDescendants returns f and, if it is a directory, all that is under it.
func withDescendants(v *vfs.View, f vfs.File) ([]vfs.File, error) {
	if !f.Mode.IsDir() {
		return []vfs.File{f}, nil
	}
	below, partial := v.Below(f.Path)
	if partial {
		return nil, vfs.ErrBindMount
	}
	return append([]vfs.File{f}, below...), nil
}

func mkdir(c *call) (err error) {
	dir := c.newFile(fs.ModeDir | 0o777)
	if c.has("m") {
		if dir.Mode, err = changeMode(dir.Mode, c.value('m', "")); err != nil {
			return err
		}
	}
	parent := c.newFile(fs.ModeDir | 0o777)
	return c.eachFile("can't create directory '%s'", func(v *vfs.View, name string) error {
		if dir.Path = name; !c.has("p") {
			return createNew(v, dir)
		}
		dir.Path, parent.Path = path.Clean(name), path.Dir(path.Clean(name))
		if err := v.MkdirAll(parent); err != nil {
			return err
		}
		return v.MkdirAll(dir)
	})
}

func mktemp(c *call) error {
	template := append(c.operands, "/tmp/tmp.XXXXXX")[0]
	stem, ok := strings.CutSuffix(template, "XXXXXX")
	if !ok {
		return usage("the template must end in XXXXXX")
	}
	name, f := stem+rand.Text()[:6], c.newFile(0o600)
	if f.Path = c.abs(name); c.has("d") {
		f.Mode = fs.ModeDir | 0o700
	}
	if err := c.Container.Files(c.ctx, func(v *vfs.View) error { return createNew(v, f) }); err != nil {
		return err
	}
	return c.println(name)
}

func touch(c *call) error {
	fresh := c.newFile(0o666)
	return c.eachFile("%s", func(v *vfs.View, name string) error {
		f, err := v.Stat(name, true)
		if f.ModTime = fresh.ModTime; err == nil {
			return v.Put(f)
		} else if c.has("c") {
			return nil
		}
		fresh.Path = name
		return v.Write(fresh)
	})
}

func rm(c *call) error {
	if len(c.operands) == 0 && c.has("f") {
		return nil
	}
	return c.eachFile("can't remove '%s'", func(v *vfs.View, name string) error {
		switch f, err := v.Stat(name, false); {
		case errors.Is(err, syscall.ENOENT) && c.has("f"):
			return nil
		case err != nil:
			return err
		case path.Base(name) == "." || path.Base(name) == "..":
			return syscall.EINVAL
		case f.Mode.IsDir() && !c.has("rR"):
			return syscall.EISDIR
		}
		return v.RemoveAll(name)
	})
}

func rmdir(c *call) error {
	return c.eachFile("'%s'", func(v *vfs.View, name string) error {
		if files, err := v.ReadDir(name); err != nil {
			return err
		} else if len(files) > 0 {
			return syscall.ENOTEMPTY
		}
		return v.RemoveAll(name)
	})
}

// eachSource calls do for each operand but the last, with its absolute
// destination: the last operand or, if that is a directory, a name in it.
func (c *call) eachSource(problem string, do func(v *vfs.View, source, destination string) error) error {
	last := len(c.operands) - 1
	if last < 1 {
		return errOperands
	}
	target := c.operands[last]
	for _, source := range c.operands[:last] {
		c.report(problem, source, c.withFile(c.ctx, target, func(v *vfs.View, destination string) error {
			if f, err := v.Stat(destination, !c.has("n")); err == nil && f.Mode.IsDir() {
				destination += "/" + path.Base(source)
			} else if last > 1 {
				return syscall.ENOTDIR
			}
			return do(v, source, destination)
		}))
	}
	return nil
}

func ln(c *call) error {
	if !c.has("s") {
		return notSupported("a hard link")
	}
	link := c.newFile(0)
	return c.eachSource("can't link to '%s'", func(v *vfs.View, source, destination string) error {
		if source == "" {
			return syscall.ENOENT
		}
		if old, err := v.Stat(destination, false); err == nil && c.has("f") && !old.Mode.IsDir() {
			if err := v.RemoveAll(destination); err != nil {
				return err
			}
		}
		link.Path, link.Mode, link.Link = destination, fs.ModeSymlink|0o777, source
		return createNew(v, link)
	})
}

func cp(c *call) error {
	fresh := c.newFile(0)
	return c.eachSource("can't copy '%s'", func(v *vfs.View, source, destination string) error {
		top, err := v.Stat(c.abs(source), !c.has("arR"))
		if err != nil {
			return err
		} else if top.Mode.IsDir() && !c.has("arR") {
			return syscall.EISDIR
		}
		return copyTree(v, top, destination, func(f vfs.File) error {
			if f.Mode&fs.ModeDevice != 0 {
				f.Mode = f.Mode.Perm()
			}
			if !c.has("ap") {
				f.Mode, f.UID, f.GID, f.ModTime = f.Mode&^c.Umask, fresh.UID, fresh.GID, fresh.ModTime
			}
			if f.Mode.IsRegular() {
				return v.Write(f)
			}
			return v.Put(f)
		})
	})
}

func mv(c *call) error {
	return c.eachSource("can't rename '%s'", func(v *vfs.View, source, destination string) error {
		top, err := v.Stat(c.abs(source), false)
		if err != nil {
			return err
		} else if files, _ := v.ReadDir(destination); len(files) > 0 {
			return syscall.ENOTEMPTY
		} else if err := copyTree(v, top, destination, v.Put); err != nil {
			return err
		}
		return v.RemoveAll(top.Path)
	})
}

// copyTree passes top and all under it to store, with their paths at destination.
func copyTree(v *vfs.View, top vfs.File, destination string, store func(vfs.File) error) error {
	destination, err := v.Resolve(destination, false)
	if err != nil {
		return err
	} else if strings.HasPrefix(destination+"/", strings.TrimSuffix(top.Path, "/")+"/") {
		return syscall.EINVAL // onto or into itself
	}
	files, err := withDescendants(v, top)
	if err != nil {
		return err
	}
	for _, f := range files {
		f.Path = path.Join(destination, f.Path[len(top.Path):])
		switch old, err := v.Stat(f.Path, false); {
		case err == nil && old.Mode.IsDir() && f.Mode.IsDir():
			continue
		case err == nil && old.Mode.IsDir():
			return syscall.EISDIR
		case err == nil && f.Mode.IsDir():
			return syscall.ENOTDIR
		case err != nil && !errors.Is(err, syscall.ENOENT):
			return err
		}
		if err := store(f); err != nil {
			return err
		}
	}
	return nil
}

func pwd(c *call) error {
	if c.has("P") {
		return c.printResolved(".")
	}
	return c.println(c.Dir)
}

func (c *call) printResolved(name string) error {
	if c.withFile(c.ctx, name, func(v *vfs.View, absolute string) (err error) {
		name, err = v.Resolve(absolute, true)
		return err
	}) != nil {
		return exitCode(1)
	}
	return c.println(name)
}

func readlink(c *call) error {
	if len(c.operands) != 1 {
		return errOperands
	} else if c.has("f") {
		return c.printResolved(c.operands[0])
	} else if f, _ := c.stat(c.ctx, c.operands[0], false); f.Link != "" {
		return c.println(f.Link)
	}
	return exitCode(1)
}

func basename(c *call) error {
	if len(c.operands) == 0 || len(c.operands) > 2 {
		return errOperands
	}
	name := path.Base(c.operands[0])
	if len(c.operands) == 2 && name != c.operands[1] {
		name = strings.TrimSuffix(name, c.operands[1])
	}
	return c.println(name)
}

func dirname(c *call) error {
	if len(c.operands) != 1 {
		return errOperands
	}
	dir, _ := path.Split(strings.TrimRight(c.operands[0], "/"))
	if dir = strings.TrimRight(dir, "/"); dir != "" {
		return c.println(dir)
	} else if path.IsAbs(c.operands[0]) {
		return c.println("/")
	}
	return c.println(".")
}
