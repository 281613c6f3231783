package service

import (
	"context"
	"errors"
	"net/url"

	"github.com/zukhruf-testing/zukhruf/internal/db/existing"
	"github.com/zukhruf-testing/zukhruf/internal/db/lease"
	"github.com/zukhruf-testing/zukhruf/internal/db/server"
	"github.com/zukhruf-testing/zukhruf/internal/fixture"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
)

// Register lets zukhruf ps and prune reach the existing server that the service's URL variable
// names. Call it from an init function. The command builds a program that imports the
// service's package, so it finds only the packages of this library.
func Register(kind string, connect func(context.Context, Server) (Admin, error)) {
	existing.Serve(kind, func(ctx context.Context, adminURL string, drop []inventory.Database) ([]inventory.Database, error) {
		at, err := Options{Kind: kind, Connect: connect}.existingServer(adminURL)
		if err != nil {
			return nil, err
		}
		return lease.Prune(ctx, at.Source(), drop)
	})
}

// existingServer says how to reach the server at adminURL. It leaves Create to the caller.
func (o Options) existingServer(adminURL string) (server.ExistingPartOptions, error) {
	u, err := url.Parse(adminURL)
	if err != nil || u.Host == "" {
		// The parser's error may quote the password.
		return server.ExistingPartOptions{}, errors.New("the existing server's URL must have the form scheme://user:password@host:port, with any special characters of the password percent-encoded")
	}
	return server.ExistingPartOptions{
		Kind: o.Kind, URL: u,
		Connect: func(ctx context.Context) (server.PartDropper, error) { return o.Connect(ctx, Server{URL: new(*u)}) },
	}, nil
}

func (o Options) leaseExisting(ctx context.Context, owner fixture.Owner, adminURL string) (*Handle, error) {
	at, err := o.existingServer(adminURL)
	if err != nil {
		return nil, err
	}
	var h *Handle
	at.Create = func(ctx context.Context, p *server.Part) (_ string, err error) {
		if err := o.requireVersion(ctx, p.Admin.(Admin)); err != nil {
			return "", err
		}
		if h, err = createPart(ctx, p.Admin.(Admin), p.Name); err != nil {
			return "", err
		}
		if password, _ := at.URL.User.Password(); h.Password == password {
			return h.url.Redacted(), nil // it is the user's real password, and test logs get shared
		}
		return h.URL, nil
	}
	part, err := server.LeaseExistingPart(ctx, owner, at)
	if err != nil {
		return nil, err
	}
	h.cleanup = part.Hold.Cleanup
	return h, nil
}
