package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/distribution/reference"
)

// Search says how to find a server's program on this machine.
type Search struct {
	// Names are the names that the program may have, the preferred one first.
	Names []string
	// VersionArgs make it print its version. The default is --version.
	VersionArgs []string
	// Tools are the other programs that the server's scripts need.
	Tools []string
	// Images are the official images that it can stand in for, such as "postgres".
	Images []string

	// Folders are patterns of the folders that only this program's packages use. They may
	// have environment variables.
	Folders []string
	// MajorParts is how many numbers make a major version. The default is one.
	MajorParts int
	// Oldest is the oldest version that works, or nil.
	Oldest Version
	// Foreign, if set, reports whether the text of its version shows that it is another
	// product under the same name.
	Foreign func(versionText string) bool
}

// Version is the numbers of a version, the most significant first.
type Version []int

func (v Version) String() string {
	return cmp.Or(strings.ReplaceAll(strings.Trim(fmt.Sprint([]int(v)), "[]"), " ", "."), "unknown")
}

func parseVersion(text string) (v Version) {
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '.' }) {
		number, _ := strconv.Atoi(part) // the patterns match only digits
		v = append(v, number)
	}
	return v
}

var (
	// printedVersion also matches Postgres's 19beta1, and skips the digits in a word or a path.
	printedVersion = regexp.MustCompile(`(?:^|[\s=])v?(\d+(?:\.\d+)+|\d+(?:\b|beta|rc|devel))`)
	leadingVersion = regexp.MustCompile(`^\d+(\.\d+)*`)
)

// Program is an installed server program.
type Program struct {
	Path    string
	Version Version
	// Folders hold the program and its tools.
	Folders []string
	// Unusable is why no server can be started from it, or nil.
	Unusable error
}

func (p Program) String() string {
	if p.Unusable != nil {
		return fmt.Sprintf("%s (%v)", p.Path, p.Unusable)
	}
	return fmt.Sprintf("%s (version %s)", p.Path, p.Version)
}

// commonFolders are where package managers put programs that may not be on PATH.
var commonFolders = []string{
	"$CONDA_PREFIX/bin", "$CONDA_PREFIX/Library/bin",
	"$HOME/.nix-profile/bin", "/etc/profiles/per-user/$USER/bin", "/run/current-system/sw/bin", "/nix/var/nix/profiles/default/bin",
	"/opt/homebrew/bin", "/home/linuxbrew/.linuxbrew/bin", "/usr/local/bin", "/usr/local/sbin", "/usr/bin", "/usr/sbin", "/usr/libexec",
}

// Find returns the program that stands in for image. If image is empty, any
// version will do. The error says what was found.
func (s Search) Find(ctx context.Context, image string) (Program, error) {
	major, err := s.majorOf(image)
	if err == nil {
		_, err = findShell()
	}
	var found []string
	for p := range s.Installed(ctx) {
		if err == nil && p.Unusable == nil && slices.Equal(p.Version[:min(len(p.Version), len(major))], major) {
			return p, nil
		}
		found = append(found, p.String())
	}
	wanted := strings.Join(s.Names, " or ")
	switch {
	case ctx.Err() != nil:
		return Program{}, context.Cause(ctx)
	case err != nil:
	case len(major) > 0:
		err = fmt.Errorf("the image %s asks for version %s, and no usable %s of that version is installed", image, major, wanted)
	default:
		err = fmt.Errorf("no usable %s is installed", wanted)
	}
	return Program{}, fmt.Errorf("%w; found on PATH and in the usual folders: %s", err, cmp.Or(strings.Join(found, ", "), "none"))
}

// majorOf returns the major version that an image's tag asks for. A tag such as
// latest or alpine asks for none.
func (s Search) majorOf(image string) (Version, error) {
	if image == "" {
		return nil, nil
	}
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil || !slices.Contains(s.Images, reference.FamiliarName(named)) {
		return nil, fmt.Errorf("a local server can stand in only for the official image %s, and not for %s", strings.Join(s.Images, " or "), image)
	}
	var major Version
	if tagged, ok := named.(reference.Tagged); ok {
		major = parseVersion(leadingVersion.FindString(tagged.Tag()))
	}
	if _, pinned := named.(reference.Digested); pinned && len(major) == 0 {
		return nil, fmt.Errorf("the image %s is pinned by a digest, and has no tag that gives its version", image)
	}
	return major[:min(len(major), max(s.MajorParts, 1))], nil
}

// Installed yields every copy of the program on this machine, usable or not, in
// the order of preference. That is the order of PATH, and then the newest first.
func (s Search) Installed(ctx context.Context) iter.Seq[Program] {
	return func(yield func(Program) bool) {
		seen := map[string]bool{}
		in := func(folder string) (programs []Program) {
			for _, name := range s.Names {
				path := executable(folder, name)
				if target, err := filepath.EvalSymlinks(path); path != "" && err == nil && !seen[target] {
					seen[target] = true
					programs = append(programs, s.examine(ctx, path, target))
				}
			}
			return programs
		}
		for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
			for _, p := range in(folder) {
				if !yield(p) {
					return
				}
			}
		}
		var others []Program
		for _, pattern := range slices.Concat(s.Folders, commonFolders) {
			for _, folder := range expand(pattern) {
				others = append(others, in(folder)...)
			}
		}
		slices.SortStableFunc(others, func(a, b Program) int { return slices.Compare(b.Version, a.Version) })
		slices.Values(others)(yield)
	}
}

// expand returns the folders that match a pattern. One whose variable is not set has none.
func expand(pattern string) []string {
	unset := false
	pattern = os.Expand(pattern, func(name string) string {
		unset = unset || os.Getenv(name) == ""
		return os.Getenv(name)
	})
	if unset {
		return nil
	}
	folders, _ := filepath.Glob(pattern) // a value that is no pattern matches nothing
	return folders
}

// executable returns the path of the program name in folder, or "". It passes over a
// relative folder, which would differ from one package's tests to the next.
func executable(folder, name string) string {
	if !filepath.IsAbs(folder) {
		return ""
	}
	path, _ := exec.LookPath(filepath.Join(folder, name))
	return path
}

// examine describes the program at path, which is target or a link to it.
func (s Search) examine(ctx context.Context, path, target string) Program {
	p := Program{Path: path, Folders: []string{filepath.Dir(path)}}
	text, err := s.versionText(ctx, path)
	if match := printedVersion.FindStringSubmatch(strings.TrimPrefix(text, path)); match != nil {
		p.Version = parseVersion(leadingVersion.FindString(match[1]))
	}
	switch {
	case errors.Is(err, fs.ErrPermission) && os.Geteuid() == 0:
		p.Unusable = errors.New("root's servers run as the user nobody, who may not run it; install it where every user can")
	case err != nil:
		p.Unusable = fmt.Errorf("it does not run: %w: %s", err, text)
	case s.Foreign != nil && s.Foreign(text):
		p.Unusable = fmt.Errorf("it is another product: %s", text)
	case slices.Compare(p.Version, s.Oldest) < 0:
		p.Unusable = fmt.Errorf("version %s is older than %s", p.Version, s.Oldest)
	}
	// The tools of the same installation come first. A server in sbin or libexec has them in bin.
	folders := slices.Concat(
		[]string{filepath.Dir(path), filepath.Dir(target), filepath.Join(target, "..", "..", "bin")},
		filepath.SplitList(os.Getenv("PATH")))
	for _, tool := range s.Tools {
		i := slices.IndexFunc(folders, func(folder string) bool { return executable(folder, tool) != "" })
		if i < 0 {
			p.Unusable = cmp.Or(p.Unusable, fmt.Errorf("version %s, but %s is neither beside it nor on PATH", p.Version, tool))
		} else if !slices.Contains(p.Folders, folders[i]) {
			p.Folders = append(p.Folders, folders[i])
		}
	}
	return p
}

// versionTexts holds what each program has printed, by its path.
var versionTexts sync.Map

// versionText runs the program as a server would run, so it also shows that a server can.
func (s Search) versionText(ctx context.Context, path string) (string, error) {
	if text, known := versionTexts.Load(path); known {
		return text.(string), nil
	}
	args := s.VersionArgs
	if args == nil {
		args = []string{"--version"}
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = filepath.Dir(path), baseEnvironment([]string{filepath.Dir(path)}), time.Second
	runAsServerUser(cmd)
	output, err := cmd.Output()
	text := strings.TrimSpace(string(output))
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		text = strings.TrimSpace(text + "\n" + string(exit.Stderr))
	} else if err == nil {
		versionTexts.Store(path, text)
	}
	return text, err
}

// findShell returns the sh that runs a server's scripts.
func findShell() (string, error) {
	candidates := []string{"/bin/sh", "sh"}
	if runtime.GOOS == "windows" {
		candidates = []string{"sh", os.ExpandEnv(`${ProgramFiles}\Git\usr\bin\sh.exe`)}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", errors.New("local servers need sh, which is not on PATH; on Windows it comes with Git")
}
