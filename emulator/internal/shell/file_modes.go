package shell

import (
	"cmp"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/accounts"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/vfs"
)

// specialModes gives the octal form of the mode bits that Go keeps elsewhere.
var specialModes = map[fs.FileMode]uint64{fs.ModeSetuid: 0o4000, fs.ModeSetgid: 0o2000, fs.ModeSticky: 0o1000}

func octalMode(mode fs.FileMode) uint64 {
	n := uint64(mode.Perm())
	for flag, bit := range specialModes {
		if mode&flag != 0 {
			n |= bit
		}
	}
	return n
}

var modeClause = regexp.MustCompile(`^([ugoa]*)([-+=])([rwx]*)$`)

// changeMode applies an octal or a symbolic mode.
func changeMode(mode fs.FileMode, change string) (fs.FileMode, error) {
	if n, err := strconv.ParseUint(change, 8, 12); err == nil {
		mode = mode.Type() | fs.FileMode(n).Perm()
		for flag, bit := range specialModes {
			if n&bit != 0 {
				mode |= flag
			}
		}
		return mode, nil
	}
	bits := func(letters string) (all fs.FileMode) {
		for _, letter := range letters {
			all |= map[rune]fs.FileMode{'u': 0o700, 'g': 0o070, 'o': 0o007, 'a': 0o777, 'r': 0o444, 'w': 0o222, 'x': 0o111}[letter]
		}
		return all
	}
	for clause := range strings.SplitSeq(change, ",") {
		parts := modeClause.FindStringSubmatch(clause)
		if parts == nil {
			return 0, notSupported(fmt.Sprintf("the mode '%s'", change))
		}
		who := cmp.Or(bits(parts[1]), 0o755)
		switch what := who & bits(parts[3]); parts[2] {
		case "+":
			mode |= what
		case "-":
			mode &^= what
		default:
			mode = mode&^who | what
		}
	}
	return mode, nil
}

// changeFiles applies change to the files that the operands after the first name.
func (c *call) changeFiles(recursive bool, change func(f *vfs.File, setting string) error) error {
	if len(c.operands) == 0 {
		return errOperands
	}
	setting := c.operands[0]
	c.operands = c.operands[1:]
	return c.eachFile("%s", func(v *vfs.View, name string) error {
		top, err := v.Stat(name, true)
		files := []vfs.File{top}
		if err == nil && recursive {
			files, err = withDescendants(v, top)
		}
		for _, f := range files {
			if err == nil {
				err = change(&f, setting)
			}
			if err == nil {
				err = v.Put(f)
			}
		}
		return err
	})
}

// chmod finds its option itself, because a mode such as -x looks like one.
func chmod(c *call) error {
	recursive := slices.Contains(c.operands, "-R")
	c.operands = slices.DeleteFunc(slices.Clone(c.operands), func(arg string) bool { return arg == "-R" })
	return c.changeFiles(recursive, func(f *vfs.File, change string) (err error) {
		if f.Link == "" {
			f.Mode, err = changeMode(f.Mode, change)
		}
		return err
	})
}

func chown(c *call) error {
	return c.changeFiles(c.has("R"), func(f *vfs.File, owner string) error {
		user, group, _ := strings.Cut(owner, ":")
		if user != "" {
			_, f.UID = accounts.Identify(user)
		}
		if group != "" {
			_, f.GID = accounts.Identify(group)
		}
		return nil
	})
}
