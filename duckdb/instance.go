package duckdb

import (
	"context"
	"database/sql/driver"
	"errors"
	"sync"

	"github.com/duckdb/duckdb-go/v2"
)

// instance is a connector that lets several pools share one database. It has no
// Close method, so the database survives when a pool is closed, as happens
// after each step of a schema.
type instance struct {
	// mu keeps Connect from racing with free, which would crash the driver.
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
