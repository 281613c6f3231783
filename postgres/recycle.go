package postgres

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
)

// Most of a clone's cost is copying and unlinking hundreds of files, of which a
// test changes a dozen. Recycling restores just those in a used database's folder,
// and gives the folder to a new database. That database has a new OID, so none of
// the server's buffers, statistics or caches apply to it.
//
// At every step the folder belongs to the used database or to the new one, and the
// ledger lists both. So dropping them cleans up after a death at any point.

//go:embed recycle.sql
var recycleSQL string

// recycleSchema holds the routines of recycle.sql. Releases in which they differ
// may share a server, so it is named for their text.
var recycleSchema = fmt.Sprintf("recycle_%08x", crc32.ChecksumIEEE([]byte(recycleSQL)))

func (a *admin) installRecycling(ctx context.Context) error {
	return a.exec(ctx, strings.ReplaceAll(recycleSQL, "@schema", recycleSchema))
}

// templateFolder is what recycling needs to know of a template's files.
type templateFolder struct {
	OID      uint32
	Unlogged bool // it has an unlogged table
	// Ordinary says that it has only the server's own kinds of files. An extension
	// may write others through a memory map, which need not change their times.
	Ordinary bool
}

// selectFolder selects a templateFolder for the template $1.
const selectFolder = `SELECT oid, bool_or(file ~ '_init$'),
	bool_and(translate(file, '0123456789.', '') IN ('', '_fsm', '_vm', '_init', 'PG_VERSION', 'pg_filenodemap', 'pg_internalinit'))
FROM pg_database, pg_ls_dir('base/' || oid) file WHERE datname = $1 GROUP BY oid`

var templateFolders = templateCache[templateFolder]{query: selectFolder}

func (a *admin) folderOf(ctx context.Context, template string) (templateFolder, error) {
	f, known := templateFolders.load(template)
	if known {
		return f, nil
	}
	err := a.db.QueryRowContext(ctx, selectFolder, template).Scan(&f.OID, &f.Unlogged, &f.Ordinary)
	if err == nil {
		templateFolders.store(template, f)
	}
	return f, err
}

// Recycle implements sqldb.Optional.Recycle.
func (a *admin) Recycle(ctx context.Context, template, used, name string) error {
	folder, err := a.folderOf(ctx, template)
	if err != nil {
		return err
	} else if !folder.Ordinary {
		return errors.New("the template has files that only an extension knows")
	}
	statements, err := a.attributesOf(ctx, template)
	if err != nil {
		return err
	}
	if err := a.execDetached(ctx, "CALL "+recycleSchema+".recycle($1, $2, $3, $4)", folder.OID, used, name, folder.Unlogged); err != nil {
		return err
	}
	if err := a.dropIdle(ctx, used); err != nil {
		return err
	}
	return a.finishClone(ctx, template, name, statements)
}
