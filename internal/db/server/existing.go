package server

import (
	"context"
	"errors"
)

// Existing is the lease.Host of a server that the user gave by URL. We neither
// watch nor change it.
type Existing struct{}

// Retire implements lease.Host.
func (Existing) Retire(context.Context) error { return errors.ErrUnsupported }

// Replaced implements lease.Host.
func (Existing) Replaced(context.Context) bool { return false }

// Stopped implements lease.Host.
func (Existing) Stopped(context.Context) bool { return false }

// WatchExit implements lease.Host.
func (Existing) WatchExit(context.Context) error { return nil }

// KeepAwake implements lease.Host.
func (Existing) KeepAwake(context.Context) (stop func()) { return func() {} }
