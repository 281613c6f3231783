package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"

	_ "modernc.org/sqlite" // registers the driver

	"github.com/zukhruf-testing/zukhruf/database"
)

// driverWith returns the driver that opens a handle's pools.
func driverWith(settings pragmas) database.Driver {
	return database.Driver{Open: func(dsn string) (*sql.DB, error) {
		plain, err := sql.Open("sqlite", dsn)
		if _, chosen := settings["journal_mode"]; chosen || err != nil {
			return plain, err
		}
		// The registered driver has the functions and hooks that the user has added.
		defer plain.Close()
		return sql.OpenDB(memoryJournal{plain.Driver(), dsn}), nil
	}}
}

// memoryJournal is a connector that keeps the rollback journal in memory, which
// saves creating and removing a file at each commit. That file matters only
// after a crash of this process, and the database does not outlive the process.
//
// The setting cannot be a pragma in the DSN: other processes use the DSN too,
// and the pragma would take a database out of WAL mode.
type memoryJournal struct {
	driver driver.Driver
	dsn    string
}

func (m memoryJournal) Driver() driver.Driver { return m.driver }

func (m memoryJournal) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := m.driver.Open(m.dsn)
	if err != nil {
		return nil, err
	}
	mode, err := pragma(ctx, conn, "journal_mode")
	if err == nil && mode == "delete" {
		_, err = pragma(ctx, conn, "journal_mode = MEMORY")
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

func pragma(ctx context.Context, conn driver.Conn, text string) (driver.Value, error) {
	rows, err := conn.(driver.QueryerContext).QueryContext(ctx, "PRAGMA "+text, nil)
	if err != nil {
		return nil, err
	}
	row := make([]driver.Value, 1)
	err = errors.Join(rows.Next(row), rows.Close())
	return row[0], err
}
