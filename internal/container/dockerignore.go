package container

import (
	"bytes"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"
)

// readIgnored returns a function that reports which files to leave out of the build
// context. Like docker build, it prefers the Dockerfile's own ignore file to
// .dockerignore.
func readIgnored(files fs.FS, dockerfile string) (func(string, fs.DirEntry) (bool, error), error) {
	text, err := fs.ReadFile(files, dockerfile+".dockerignore")
	if errors.Is(err, fs.ErrNotExist) {
		text, err = fs.ReadFile(files, ".dockerignore")
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	patterns, err := ignorefile.ReadAll(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	matcher, err := patternmatcher.New(append(patterns, ".dockerignore"))
	if err != nil {
		return nil, err
	}
	return func(name string, entry fs.DirEntry) (bool, error) {
		if name == "." { // which patterns such as * match
			return false, nil
		}
		if entry.Type() == fs.ModeSocket { // no archive can hold one
			return true, nil
		}
		ignored, err := matcher.MatchesOrParentMatches(name)
		if ignored && entry.IsDir() && !mayReinclude(matcher, name) {
			return true, fs.SkipDir
		}
		return ignored, err
	}, nil
}

// mayReinclude reports whether a pattern with ! could include something under dir again.
func mayReinclude(matcher *patternmatcher.PatternMatcher, dir string) bool {
	return slices.ContainsFunc(matcher.Patterns(), func(p *patternmatcher.Pattern) bool {
		pattern := filepath.ToSlash(p.String())
		anywhere := strings.ContainsAny(path.Dir(pattern), "*?[") || strings.Contains(pattern, "**")
		return p.Exclusion() && (anywhere || strings.HasPrefix(pattern, dir+"/"))
	})
}
