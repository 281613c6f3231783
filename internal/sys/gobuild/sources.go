package gobuild

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// listedPackage is the part of go list's output that says which files a build reads.
type listedPackage struct {
	ImportPath, Name, Dir string
	Standard, DepOnly     bool
	Module                *listedModule

	GoFiles, CgoFiles, IgnoredGoFiles, IgnoredOtherFiles, EmbedFiles []string
	CFiles, CXXFiles, MFiles, HFiles, FFiles, SFiles, SysoFiles      []string
}

type listedModule struct {
	Version, Dir, GoMod string
	Replace             *listedModule
}

// inModuleCache reports whether the module's files cannot change. A vendored module has no Dir.
func (m *listedModule) inModuleCache() bool {
	m = cmp.Or(m.Replace, m)
	return m.Version != "" && m.Dir != ""
}

// list checks that the target is one main package. It returns its import path, and the files
// and folders whose change could change the executable.
func list(ctx context.Context, target Target) (importPath string, sources []string, err error) {
	listing, err := goOutput(ctx, target.Dir, slices.Concat([]string{"list", "-deps", "-json"}, flags(), []string{"--", target.Package})...)
	if err != nil {
		return "", nil, err
	}
	var matched []listedPackage
	for decoder := json.NewDecoder(bytes.NewReader(listing)); decoder.More(); {
		var p listedPackage
		if err := decoder.Decode(&p); err != nil {
			return "", nil, fmt.Errorf("reading the output of go list: %w", err)
		}
		if !p.DepOnly {
			matched = append(matched, p)
		}
		sources = append(sources, p.sources()...)
	}
	if len(matched) != 1 {
		return "", nil, fmt.Errorf("Options.Package matches %d packages, but must name one", len(matched))
	} else if matched[0].Name != "main" {
		return "", nil, fmt.Errorf("Options.Package must be a main package, but it is package %s", matched[0].Name)
	}
	workspace, err := goOutput(ctx, target.Dir, "env", "GOWORK")
	if file := strings.TrimSpace(string(workspace)); filepath.IsAbs(file) {
		sources = append(sources, file)
	}
	slices.Sort(sources)
	return matched[0].ImportPath, slices.Compact(sources), err
}

// sources includes folders, since adding or removing a file changes its folder.
func (p listedPackage) sources() (paths []string) {
	if p.Standard || p.Module != nil && p.Module.inModuleCache() {
		return nil
	}
	paths = append(paths, p.Dir)
	if p.Module != nil && p.Module.GoMod != "" {
		paths = append(paths, p.Module.GoMod)
	}
	for _, name := range slices.Concat(p.GoFiles, p.CgoFiles, p.IgnoredGoFiles, p.IgnoredOtherFiles, p.EmbedFiles,
		p.CFiles, p.CXXFiles, p.MFiles, p.HFiles, p.FFiles, p.SFiles, p.SysoFiles) {
		for ; name != "."; name = filepath.Dir(name) { // an embedded file may be in a subfolder
			paths = append(paths, filepath.Join(p.Dir, name))
		}
	}
	return paths
}

func goOutput(ctx context.Context, dir string, args ...string) ([]byte, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, goCommand, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, environmentIn(dir), &stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w\n%s", args[0], err, &stderr)
	}
	return output, nil
}
