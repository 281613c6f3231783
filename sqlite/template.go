package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/zukhruf-testing/zukhruf/internal/db/migration"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqlscript"
	"github.com/zukhruf-testing/zukhruf/schema"
)

// maxTemplate is the largest file that a schema may make.
const maxTemplate = 2 << 30

// templates are held in memory, so that none can be stale or left behind.
var templates = cache{maxCount: 64, maxBytes: 256 << 20}

// cache keeps the most recently used templates within its limits, and the
// latest one whatever its size.
type cache struct {
	maxCount, maxBytes int

	mu     sync.Mutex
	recent []*template // the latest first
}

type template struct {
	key  string
	size int // guarded by the cache's lock

	building sync.Mutex // held during a build
	content  []byte     // nil until a build has succeeded
}

// get returns the content of a database file to which s was applied. For
// foreignKeysOff, see [migration.Dialect].
func (c *cache) get(ctx context.Context, s schema.Schema, settings pragmas, foreignKeysOff bool) ([]byte, error) {
	plan, err := migration.Of(s).Plan()
	if err != nil {
		return nil, err
	}
	return c.getPlan(ctx, plan, func() []migration.Prefix { return plan.Prefixes(sqlscript.SQLite) }, settings, foreignKeysOff)
}

// getPlan is get for a plan, whose template it builds on that of one of its prefixes.
func (c *cache) getPlan(ctx context.Context, plan *migration.Plan, prefixes func() []migration.Prefix, settings pragmas, foreignKeysOff bool) (_ []byte, err error) {
	t := c.find(fmt.Sprint(plan.Key, settings.query(), foreignKeysOff))
	if err := lockOrGiveUp(ctx, &t.building); err != nil {
		return nil, fmt.Errorf("waiting for another test to apply the schema: %w", err)
	}
	defer t.building.Unlock()
	if t.content == nil {
		var done *migration.Plan
		var content []byte
		reusable := slices.DeleteFunc(prefixes(), func(p migration.Prefix) bool { return !p.Reusable })
		if last := len(reusable) - 1; last >= 0 {
			done = reusable[last].Plan
			content, err = c.getPlan(ctx, done, func() []migration.Prefix { return reusable[:last] }, settings, foreignKeysOff)
		}
		if err == nil {
			content, err = build(ctx, plan, done, content, settings, foreignKeysOff)
		}
		if err != nil {
			c.trim(t, 0)
			return nil, err
		}
		t.content = content
		c.trim(t, len(content))
	}
	return t.content, nil
}

// lockOrGiveUp locks mu, unless ctx ends first. A shared channel cannot serve as
// the lock: if a test in a synctest bubble made it, any other test that used it
// would crash the process.
func lockOrGiveUp(ctx context.Context, mu *sync.Mutex) error {
	if mu.TryLock() {
		return nil
	}
	locked := make(chan struct{})
	go func() {
		mu.Lock()
		select {
		case locked <- struct{}{}:
		case <-ctx.Done():
			mu.Unlock()
		}
	}()
	select {
	case <-locked:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c *cache) find(key string) *template {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.recent, func(t *template) bool { return t.key == key })
	if i < 0 {
		i, c.recent = len(c.recent), append(c.recent, &template{key: key})
	}
	t := c.recent[i]
	copy(c.recent[1:], c.recent[:i])
	c.recent[0] = t
	return t
}

// trim records the size of a template, and evicts what no longer fits.
func (c *cache) trim(built *template, size int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	built.size = size
	count, bytes := 1, size
	c.recent = slices.DeleteFunc(c.recent, func(t *template) bool {
		if t == built {
			return false
		}
		count, bytes = count+1, bytes+t.size
		return count > c.maxCount || bytes > c.maxBytes
	})
}

// build applies plan to a file with the content start, which has the prefix done. Both may be nil.
func build(ctx context.Context, plan, done *migration.Plan, start []byte, settings pragmas, foreignKeysOff bool) (content []byte, err error) {
	h, _, err := create(start, settings)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, h.Cleanup(ctx)) }()

	// An idle connection would keep the schema from leaving WAL mode.
	h.DB.SetMaxIdleConns(0)
	if err := checkPragmas(ctx, h.DB, settings); err != nil {
		return nil, err
	}
	if err := plan.ApplyAfter(ctx, done, h, migration.Dialect{Syntax: sqlscript.SQLite, ForeignKeysOff: foreignKeysOff}); err != nil {
		return nil, fmt.Errorf("applying the schema: %w", err)
	}
	if err := errors.Join(seal(ctx, h.DB), h.DB.Close()); err != nil {
		return nil, fmt.Errorf("finishing the template (did the schema leave a transaction or rows open?): %w", err)
	}
	if info, err := os.Stat(h.Path); err == nil && info.Size() > maxTemplate {
		return nil, fmt.Errorf("the schema makes a file of %d MiB, and the limit is %d", info.Size()>>20, maxTemplate>>20)
	}
	return os.ReadFile(h.Path)
}

// checkPragmas refuses a name that SQLite would silently ignore.
func checkPragmas(ctx context.Context, db *sql.DB, settings pragmas) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return fmt.Errorf("connecting with the pragmas %v: %w", settings, err)
	}
	defer conn.Close()
	for name := range settings {
		var known bool
		if err := conn.QueryRowContext(ctx, "SELECT ? IN pragma_pragma_list", name).Scan(&known); err != nil {
			return err
		}
		if !known {
			return fmt.Errorf("Options.Pragmas: SQLite has no pragma %q", name)
		}
	}
	return nil
}

// seal moves everything from the WAL into the main file, even if the schema has
// left a connection open.
func seal(ctx context.Context, db *sql.DB) error {
	var busy bool
	var frames, moved int
	if err := db.QueryRowContext(ctx, "BEGIN IMMEDIATE; ROLLBACK; PRAGMA wal_checkpoint(FULL)").Scan(&busy, &frames, &moved); err != nil {
		return err
	}
	if busy {
		return errors.New("a reader is blocking the checkpoint")
	}
	return nil
}
