package migration

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"sync"

	"github.com/zukhruf-testing/zukhruf/database"
)

// Migrator implements schema.Migrator.
func Migrator(key string, fsys fs.FS, apply func(context.Context, *database.Handle) error) Schema {
	var stack [64]uintptr
	callers := stack[:runtime.Callers(2, stack[:])]
	return lazily(func() (*Plan, error) {
		s, err := migratorStep("schema.Migrator", key, fsys, apply)
		if err != nil {
			return nil, err
		}
		s.scope = OneRun
		// With no fsys, the function may read files by a relative path, which leads to
		// other files in each package.
		if fsys != nil {
			id, _ := codeIDs.LoadOrStore(s.key, identifyCode(apply, callers))
			s.codeID = id.(string)
		}
		return newPlan(s), nil
	})
}

// CachedMigrator implements schema.CachedMigrator.
func CachedMigrator(key string, fsys fs.FS, apply func(context.Context, *database.Handle) error) Schema {
	return lazily(func() (*Plan, error) {
		s, err := migratorStep("schema.CachedMigrator", key, fsys, apply)
		if err != nil {
			return nil, err
		}
		s.key = digest("cached", s.key)
		return newPlan(s), nil
	})
}

func migratorStep(constructor, key string, fsys fs.FS, apply func(context.Context, *database.Handle) error) (step, error) {
	if key == "" {
		return step{}, errors.New(constructor + ": the key is empty: name the tool and its options, since code cannot be hashed")
	}
	name := fmt.Sprintf("%s %q", constructor, key)
	if apply == nil {
		return step{}, fmt.Errorf("%s: the function is nil", name)
	}
	tree, err := cachedDigest(fsys)
	if err != nil {
		return step{}, fmt.Errorf("%s: %w", name, err)
	}
	return step{key: digest("migrator", key, tree), name: name, code: apply}, nil
}

// KeyWithCode is like Key, but also identifies the code of the plan's Migrators, among the
// test binaries that one go test command has built. If no other package's tests can be shown
// to get the same database from that code, shared is false and the key is this binary's alone.
func (p *Plan) KeyWithCode() (key string, shared bool) {
	parts := []string{p.Key}
	for _, s := range p.steps {
		if s.code == nil || s.scope != OneRun {
			continue
		} else if s.codeID == "" {
			return digest(p.Key, executable()), false
		}
		parts = append(parts, s.codeID, registrations())
	}
	return digest(parts...), true
}

// executable is the path of this test binary, or else text that no other process has.
var executable = sync.OnceValue(func() string {
	path, _ := os.Executable() // empty after an error
	return cmp.Or(path, rand.Text())
})

// codeIDs holds, by a Migrator's key, what identifies the code of the first one that
// this process used. Within a process, the key alone says that two are the same.
var codeIDs sync.Map

// closureName matches the name of a function whose source does not decide what it does: a
// function literal, a method value, an instance of a generic function, or one made by reflection.
var closureName = regexp.MustCompile(`\.func\d|-fm$|\[|^reflect\.`)

// identifyCode returns text that is equal in two test binaries of one go test command
// only if they have the same function for a Migrator. Packages that know nothing of each
// other may well use one key, such as "gorm", for different code. It returns "" if the
// function may be particular to this package's tests.
//
// A function is known by its place in the source, because inlining changes its name.
// A closure also holds values from its callers, such as a folder's name or a list of
// models, so they are part of its identity. They are all known only on the main goroutine,
// which initialises package variables. A subtest's stack does not show who started it.
func identifyCode(apply any, callers []uintptr) (id string) {
	function := runtime.FuncForPC(reflect.ValueOf(apply).Pointer())
	file, line := function.FileLine(function.Entry())
	if isTestFile(file) {
		return ""
	}
	if id = fmt.Sprintln(file, line); !closureName.MatchString(function.Name()) {
		return id
	}
	for frames := runtime.CallersFrames(callers); ; {
		frame, more := frames.Next()
		if frame.Function == "runtime.main" {
			return id
		} else if !more || isTestFile(frame.File) {
			return ""
		}
		id += fmt.Sprintln(frame.File, frame.Line)
	}
}

func isTestFile(path string) bool { return strings.HasSuffix(path, "_test.go") }

// registeringFile matches the source files whose init functions may give a tool more
// migrations: numbered ones, as goose and bun require, and test files.
var registeringFile = regexp.MustCompile(`(?:/\d+_[^/]*|_test)\.go$`)

// registrations lists those init functions in this program. Two packages can run one
// function on the same files, and still import different Go migrations.
var registrations = sync.OnceValue(func() (list string) {
	// The runtime has no list of functions, so find the end of the program's code and walk back.
	pc := reflect.ValueOf(digest).Pointer()
	for stride := uintptr(1 << 20); stride > 0; stride /= 2 {
		for runtime.FuncForPC(pc+stride) != nil {
			pc += stride
		}
	}
	for function := runtime.FuncForPC(pc); function != nil; function = runtime.FuncForPC(function.Entry() - 1) {
		outer := runtime.FuncForPC(function.Entry()) // function may be one that was inlined into it
		if strings.Contains(outer.Name(), ".init.") {
			if file, _ := outer.FileLine(outer.Entry()); registeringFile.MatchString(file) && initName.MatchString(outer.Name()) {
				list += file + "\n"
			}
		}
	}
	return list
})

// initName matches the name of a declared init function.
var initName = regexp.MustCompile(`\.init\.\d+$`)
