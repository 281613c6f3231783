package shell

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/accounts"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/vfs"
)

func ls(c *call) error {
	if len(c.operands) == 0 {
		c.operands = []string{"."}
	}
	var out strings.Builder
	var dirs []string
	for _, name := range slices.Sorted(slices.Values(c.operands)) {
		f, err := c.stat(c.ctx, name, !c.has("dln") || strings.HasSuffix(name, "/"))
		if err != nil {
			c.report("%s", name, err)
		} else if f.Mode.IsDir() && !c.has("d") {
			dirs = append(dirs, name)
		} else {
			c.listFile(&out, name, f)
		}
	}
	for _, dir := range dirs {
		if out.Len() > 0 {
			out.WriteString("\n")
		}
		if len(c.operands) > 1 {
			out.WriteString(dir + ":\n")
		}
		c.listDir(&out, dir)
	}
	_, err := io.WriteString(c.Stdout, out.String())
	return err
}

func (c *call) listDir(out io.Writer, dir string) {
	files, err := c.readDir(c.ctx, dir)
	c.report("%s", dir, err)
	files = slices.DeleteFunc(files, func(f vfs.File) bool { return !c.has("aA") && path.Base(f.Path)[0] == '.' })
	if c.has("a") {
		for _, name := range []string{"..", "."} {
			f, _ := c.stat(c.ctx, dir+"/"+name, true) // dir has just been read
			f.Path = name
			files = slices.Insert(files, 0, f)
		}
	}
	if c.has("ln") {
		const blockSize = 4096
		var blocks int64
		for _, f := range files {
			blocks += (f.Size() + blockSize - 1) / blockSize
		}
		fmt.Fprintln(out, "total", blocks*blockSize/1024)
	}
	for _, f := range files {
		c.listFile(out, path.Base(f.Path), f)
	}
}

func (c *call) listFile(out io.Writer, name string, f vfs.File) {
	if c.has("p") && f.Mode.IsDir() {
		name += "/"
	}
	if c.has("ln") {
		user, group := accountName(f.UID), accountName(f.GID)
		if c.has("n") {
			user, group = strconv.Itoa(f.UID), strconv.Itoa(f.GID)
		}
		if f.Link != "" {
			name += " -> " + f.Link
		}
		fmt.Fprintf(out, "%s %4d %-8s %-8s %9d %s ", modeText(f.Mode), 1, user, group, f.Size(), f.Info().ModTime().Format("Jan _2 15:04"))
	}
	fmt.Fprintln(out, name)
}

func accountName(id int) string {
	name, _ := accounts.Identify(strconv.Itoa(id))
	return cmp.Or(name, strconv.Itoa(id))
}

// fileType returns the letter that ls and find have for a kind of file.
func fileType(mode fs.FileMode) string {
	return cmp.Or(map[fs.FileMode]string{0: "f", fs.ModeDir: "d", fs.ModeSymlink: "l"}[mode.Type()], "c")
}

func modeText(mode fs.FileMode) string {
	text := strings.Replace(fileType(mode), "f", "-", 1) + mode.Perm().String()[1:]
	if mode&fs.ModeSticky != 0 {
		text = text[:9] + "t"
	}
	return text
}

var percentLetter = regexp.MustCompile(`%.`)

// expandPercents replaces each %x in format with the value for that letter.
func expandPercents(format string, values map[byte]any) (text string, err error) {
	values['%'] = "%"
	text = percentLetter.ReplaceAllStringFunc(format, func(code string) string {
		value, ok := values[code[1]]
		if !ok {
			err = notSupported("the format " + code)
		}
		return fmt.Sprint(value)
	})
	return text, err
}

func stat(c *call) error {
	if !c.has("c") {
		return notSupported("a call without -c")
	}
	for _, name := range c.operands {
		f, err := c.stat(c.ctx, name, c.has("L"))
		if c.report("can't stat '%s'", name, err); err != nil {
			continue
		}
		text, err := expandPercents(c.value('c', ""), map[byte]any{
			'n': name, 's': f.Size(), 'a': strconv.FormatUint(octalMode(f.Mode), 8), 'A': modeText(f.Mode), 'Y': f.Info().ModTime().Unix(),
			'u': f.UID, 'g': f.GID, 'U': accountName(f.UID), 'G': accountName(f.GID),
		})
		if err == nil {
			err = c.println(text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// findTest decides about a file that is depth levels below a starting point.
type findTest func(f vfs.File, depth int) bool

func parseFindTests(args []string) (tests []findTest, err error) {
	for ; len(args) > 0; args = args[2:] {
		if len(args) == 1 {
			return nil, notSupported(args[0])
		}
		value := args[1]
		limit, notNumber := parseCount(value)
		switch args[0] {
		case "-name":
			matches := compilePattern(value)
			tests = append(tests, func(f vfs.File, _ int) bool { return matches(path.Base(f.Path)) })
		case "-type":
			tests = append(tests, func(f vfs.File, _ int) bool { return fileType(f.Mode) == value })
		case "-maxdepth":
			tests, err = append(tests, func(_ vfs.File, depth int) bool { return depth <= limit }), cmp.Or(err, notNumber)
		case "-mindepth":
			tests, err = append(tests, func(_ vfs.File, depth int) bool { return depth >= limit }), cmp.Or(err, notNumber)
		default:
			return nil, notSupported(args[0])
		}
	}
	return tests, err
}

func find(c *call) error {
	var starts []string
	for len(c.operands) > 0 && strings.IndexAny(c.operands[0], "-!(") != 0 {
		starts, c.operands = append(starts, c.operands[0]), c.operands[1:]
	}
	tests, err := parseFindTests(c.operands)
	if err != nil {
		return err
	} else if starts == nil {
		starts = []string{"."}
	}
	var out strings.Builder
	for _, start := range starts {
		c.report("%s", start, c.withFile(c.ctx, start, func(v *vfs.View, name string) error {
			top, err := v.Stat(name, false)
			if err != nil {
				return err
			}
			files, err := withDescendants(v, top)
			for _, f := range files {
				shown, depth := start, 0
				if f.Path != top.Path {
					below := f.Path[len(strings.TrimSuffix(top.Path, "/")):]
					shown, depth = strings.TrimSuffix(start, "/")+below, strings.Count(below, "/")
				}
				if f.Path = shown; !slices.ContainsFunc(tests, func(holds findTest) bool { return !holds(f, depth) }) {
					out.WriteString(shown + "\n")
				}
			}
			return err
		}))
	}
	_, err = io.WriteString(c.Stdout, out.String())
	return err
}
