package lease

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zukhruf-testing/zukhruf/internal/inventory"
)

// What a server keeps of things that no process is using.
const (
	maxMemos = 256

	// An existing server has no reaper to say that a run has ended.
	runTemplateLife = time.Hour
	keptLife        = 24 * time.Hour
)

// view is the ledger at one moment, newest first.
type view struct {
	*shift
	entries []Entry
	alive   map[string]bool
	err     error // the first from owned
}

func (sh *shift) look(ctx context.Context) (*view, error) {
	entries, err := sh.ledger.Entries(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the ledger: %w", err)
	}
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(b.Stamp, a.Stamp) })
	return &view{shift: sh, entries: entries, alive: map[string]bool{"": false, sh.owner: true}}, nil
}

func (v *view) find(id string) (Entry, bool) {
	i := slices.IndexFunc(v.entries, func(e Entry) bool { return e.ID == id })
	if i < 0 {
		return Entry{}, false
	}
	return v.entries[i], true
}

// owned reports whether e's owner lives, or may.
func (v *view) owned(ctx context.Context, e Entry) bool {
	alive, known := v.alive[e.Owner]
	if !known {
		var err error
		alive, err = v.admin.Alive(ctx, e.Owner)
		alive, v.err = alive || err != nil, cmp.Or(v.err, err)
		v.alive[e.Owner] = alive
	}
	return alive
}

// awaitOwner removes e if its owner has died. Unless something fails it returns
// errTaken, since the view is out of date either way.
func (v *view) awaitOwner(ctx context.Context, e Entry) error {
	if v.owned(ctx, e) {
		return cmp.Or(v.err, errTaken)
	}
	mine, err := v.move(ctx, &e, inventory.Used, e.Run)
	if mine {
		err = v.drop(ctx, e)
	}
	return cmp.Or(err, errTaken)
}

// sweep drops what dead processes left, and what has not been used for longest.
func (v *view) sweep(ctx context.Context) error {
	sh := v.shift
	debris := v.debris(ctx)
	if v.err != nil {
		return v.err
	}
	var drops errgroup.Group
	drops.SetLimit(maxDrops)
	defer drops.Wait() //nolint:errcheck // no function returns an error
	for _, e := range debris {
		mine, err := sh.move(ctx, &e, inventory.Used, e.Run)
		switch {
		case !mine:
		case sh.existing(): // no reaper would finish a drop that this process's exit cut off
			drops.Go(func() error {
				sh.warn(sh.drop(ctx, e)) // old debris must not fail a test
				return nil
			})
		default:
			err = sh.dropBehind(ctx, e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (v *view) debris(ctx context.Context) (debris []Entry) {
	var databases []inventory.Database
	byName := map[string]Entry{}
	memos := 0
	for _, e := range v.entries {
		var useless bool
		switch e.State {
		case inventory.Building, inventory.Making, inventory.Used:
			useless = !v.owned(ctx, e)
		case inventory.Leased:
			// On a shared server that is the reaper's: a run can outlive its sessions.
			useless = v.existing() && !v.owned(ctx, e)
		case inventory.Kept:
			useless = v.existing() && age(e) > keptLife
		case inventory.Memo:
			if strings.HasPrefix(e.ID, apartPrefix) {
				memos++
				useless = memos > maxMemos
			}
		}
		if useless {
			debris = append(debris, e)
		} else if e.Name != "" {
			byName[e.Name] = e
			databases = append(databases, inventory.Database{
				Name: e.Name, State: e.State, Template: e.Template, Changed: time.UnixMicro(e.Stamp), Bytes: e.Bytes, InUse: v.owned(ctx, e),
			})
		}
	}
	ended := func(d inventory.Database) bool {
		e := byName[d.Name]
		return v.existing() && e.Run != "" && e.Run != v.runID && age(e) > runTemplateLife
	}
	for _, d := range inventory.Excess(databases, v.budget, ended) {
		debris = append(debris, byName[d.Name])
	}
	return debris
}

func age(e Entry) time.Duration { return time.Since(time.UnixMicro(e.Stamp)) }
