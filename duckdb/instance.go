package duckdb

import (
	"context"
	"database/sql/driver"
	"errors"
	"sync"

	"github.com/duckdb/duckdb-go/v2"
)

// instance lends one database to several pools. It has no Close, so that
// closing a pool, as each step of a schema does, leaves the database.
type instance struct {
	// The driver would crash on a connect that races with the freeing.
	mu        sync.RWMutex
	connector *duckdb.Connector // nil once freed
}

func (*instance) Driver() driver.Driver { return duckdb.Driver{} }

func (i *instance) Connect(ctx context.Context) (driver.Conn, error) {
	i.mu.RLock()
	defer i.mu.RUnlock()
	if i.connector == nil {
		return nil, errors.New("duckdb: the database was cleaned up")
	}
	return i.connector.Connect(ctx)
}

func (i *instance) free() error {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.connector == nil {
		return nil
	}
	connector := i.connector
	i.connector = nil
	return connector.Close()
}
