package server

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/db/lease"
	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/sys/state"
)

// PartDropper is the administrator's client of a server that has no container.
type PartDropper interface {
	// Drop removes a part. One that is missing or half made is no error.
	Drop(ctx context.Context, name string) error
	// List returns the names of the server's parts, and may return others too.
	List(ctx context.Context) ([]string, error)
	io.Closer
}

// ExistingPartOptions says how to make a part of a server that the user gave by URL.
type ExistingPartOptions struct {
	Kind    string
	URL     *url.URL
	Connect func(context.Context) (PartDropper, error)
	Create  func(context.Context, *Part) (url string, err error)
}

// LeaseExistingPart creates a part of an existing server, and registers its cleanup.
//
// The ledger is in the user's state folder, so the next process on this machine drops
// what a killed one has left. What another machine has left is dropped after a day.
func LeaseExistingPart(ctx context.Context, owner fixture.Owner, o ExistingPartOptions) (*Part, error) {
	part, err := acquirePart(ctx, owner, PartOptions{Kind: o.Kind, Create: o.Create}, o.Source())
	if err != nil {
		return nil, err
	}
	part.Hold.Access = Access{Database: part.Name, URL: part.url, noun: partNoun(o.Kind)}
	return part, part.Hold.Begin(ctx, owner)
}

// Source returns the server as a source of leases. It does not use o.Create.
func (o ExistingPartOptions) Source() lease.Source {
	return lease.Source{
		Key:  fmt.Sprintf("%q %s", o.Kind, o.URL),
		Find: func(context.Context, error) (lease.Server, error) { return existingPartServer(o), nil },
	}
}

func existingPartServer(o ExistingPartOptions) lease.Server {
	identity := fmt.Sprintf("%q %q %q", o.Kind, o.URL.User.Username(), o.URL.Host)
	var listed atomic.Bool // once in a process is enough
	connect := func(ctx context.Context, id string) (lease.Admin, error) {
		dir, err := state.Dir(filepath.Join("ledgers-v1", fmt.Sprintf("%.12x", sha256.Sum256([]byte(identity)))))
		if err != nil {
			return nil, err
		}
		client, err := o.Connect(ctx)
		if err != nil {
			return nil, fmt.Errorf("connecting to the existing server at %s: %w", o.URL.Host, err)
		}
		files, err := openDiskLedger(dir, id)
		if err != nil {
			return nil, errors.Join(state.Unwritable(dir, err), client.Close())
		}
		a := &partAdmin{sessionLedger: files, part: Part{Admin: client}, drop: client.Drop}
		if !listed.Load() {
			if err := noteExpiredParts(ctx, client, files); err != nil {
				return nil, errors.Join(fmt.Errorf("listing what the existing server at %s holds: %w", o.URL.Host, err), a.Close())
			}
			listed.Store(true)
		}
		return a, nil
	}
	return lease.Server{Host: Existing{}, Connect: connect, Kind: o.Kind, Noun: partNoun(o.Kind), NewName: NewPartName, Existing: true, Stateless: true}
}

// noteExpiredParts finds the server's parts that are older than any part may be kept.
// It adds those that the ledger lacks, so that the session's sweep drops them.
func noteExpiredParts(ctx context.Context, client PartDropper, l ledger.Ledger) error {
	names, err := client.List(ctx)
	for _, name := range names {
		if made, ours := partMadeAt(name); ours && err == nil && time.Since(made) > lease.KeptLife {
			_, err = l.Add(ctx, ledger.Entry{ID: name, Name: name, State: inventory.Kept, Stamp: made.UnixMicro()})
		}
	}
	return err
}
