// Package migration identifies and applies a schema.Schema, for every dialect.
//
// An acquisition does this:
//
//	plan, err := migration.Of(o.Schema).Plan()
//	// Find the template by plan.Key and plan.Scope. If there is none:
//	err = plan.Apply(ctx, templateHandle, dialect)
//
// The dialect is viapgx.Dialect, viamysql.Dialect, or for the others
// Dialect{Syntax: sqlscript.SQLite} and the like.
package migration

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/zukhruf-testing/zukhruf/database"
)

// keyVersion must be raised whenever the same input could give a different
// database than before, so that older templates are not reused.
const keyVersion = "3"

// Scope is how widely a template may be shared. A greater value is a narrower
// scope.
type Scope int

const (
	// AllRuns is for SQL, which is identified by its content, and for a
	// CachedMigrator, whose author says that its key and files identify it.
	AllRuns Scope = iota
	// OneRun is for a Migrator, and for a seed that stores the current time. The key is
	// the same in every run, so the template's name must have [Plan.KeyWithCode] and
	// the run or the go test command.
	OneRun
	// OneProcess is for a Func. Its key is random, so no other process has it.
	OneProcess
)

// Plan is a schema whose files have been read. It never changes.
type Plan struct {
	// Key identifies the schema, in 64 hexadecimal digits. It does not depend on
	// the dialect or the server.
	Key   string
	Scope Scope
	// Origin is like Key, but identifies a Func by its function's name. So it is
	// the same in every process, and may be the same for schemas that differ.
	Origin string

	steps []step
}

// A step is SQL files or code, and gets a session of its own.
type step struct {
	key    string
	origin string // replaces a Func's random key in [Plan.Origin]
	scope  Scope

	files    []file
	fileKeys []string // for each file of a folder, the key of the folder if it ended there
	values   substitutions
	isFolder bool      // it comes from Files, and not from SQL
	tool     tool      // the folder's migration tool
	table    tableName // the tool's version table, if it has one

	name   string // names the code in errors
	codeID string // a Migrator's part of [Plan.KeyWithCode]; see identifyCode
	code   func(context.Context, *database.Handle) error
}

// Opaque reports whether the plan runs code, which [Plan.Statements] cannot show.
func (p *Plan) Opaque() bool {
	return slices.ContainsFunc(p.steps, func(s step) bool { return s.code != nil })
}

func newPlan(steps ...step) *Plan {
	p := &Plan{steps: steps}
	keys, origins := []string{keyVersion}, []string{keyVersion}
	for _, s := range steps {
		keys, origins = append(keys, s.key), append(origins, cmp.Or(s.origin, s.key))
		p.Scope = max(p.Scope, s.scope)
	}
	p.Key, p.Origin = digest(keys...), digest(origins...)
	return p
}

// Schema is the implementation of schema.Schema. The zero value is empty.
type Schema struct{ source *source }

type source struct {
	read func() (*Plan, error)
	mu   sync.Mutex
	plan *Plan
}

var (
	emptyPlan    = newPlan()
	cachedFolder = rememberEmbedded(readFolder)
	cachedDigest = rememberEmbedded(digestTree)
)

func lazily(read func() (*Plan, error)) Schema { return Schema{&source{read: read}} }

// Plan reads the schema's files. Once it has succeeded, it returns the same plan
// at no cost. It parses no SQL.
func (s Schema) Plan() (*Plan, error) {
	if s.source == nil {
		return emptyPlan, nil
	}
	s.source.mu.Lock()
	defer s.source.mu.Unlock()
	if s.source.plan == nil {
		plan, err := s.source.read()
		if err != nil {
			return nil, err
		}
		s.source.plan = plan
	}
	return s.source.plan, nil
}

// SQL implements schema.SQL.
func SQL(script string) Schema {
	if strings.TrimSpace(script) == "" {
		return Schema{}
	}
	return lazily(func() (*Plan, error) {
		if len(script) > maxBytes {
			return nil, fmt.Errorf("schema.SQL: %w", errTooLarge)
		}
		text, err := decode(script)
		if err != nil {
			return nil, fmt.Errorf("schema.SQL: %w", err)
		}
		return newPlan(step{key: digest("sql", text), files: []file{{name: "schema.SQL", text: text}}}), nil
	})
}

// Files implements schema.Files.
func Files(fsys fs.FS) Schema {
	return lazily(func() (*Plan, error) {
		s, err := cachedFolder(fsys)
		if err != nil {
			return nil, fmt.Errorf("schema.Files: %w", err)
		}
		return newPlan(s), nil
	})
}

// Func implements schema.Func.
func Func(apply func(context.Context, *database.Handle) error) Schema {
	return lazily(func() (*Plan, error) {
		if apply == nil {
			return nil, errors.New("schema.Func: the function is nil")
		}
		origin := runtime.FuncForPC(reflect.ValueOf(apply).Pointer()).Name()
		return newPlan(step{key: digest("func", rand.Text()), origin: origin, scope: OneProcess, name: "schema.Func", code: apply}), nil
	})
}

// Steps implements schema.Steps. Nesting and empty steps do not change the key.
func Steps(schemas ...Schema) Schema {
	schemas = slices.Clone(schemas)
	return lazily(func() (*Plan, error) {
		var steps []step
		for _, s := range schemas {
			plan, err := s.Plan()
			if err != nil {
				return nil, err
			}
			steps = append(steps, plan.steps...)
		}
		return newPlan(steps...), nil
	})
}
