package lease

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxFailures is how many attempts an acquisition makes if they end in errors,
	// such as a lost server or connection.
	maxFailures = 3
	// maxReplacements is how often it may find its server replaced, or its template evicted.
	// It is higher because both happen on a healthy machine with many parallel tests.
	maxReplacements = 10
	// maxSpoiled is how many servers it may find spoiled. Each costs a boot, and tests
	// that keep spoiling them could otherwise starve it.
	maxSpoiled = 3
	// retireTimeout bounds the retirement of a server, which goes on after its caller has given up.
	retireTimeout = time.Minute
)

// Manager is one process's knowledge of the servers that it leases from, so that
// a warm acquisition need not look for its server. The zero value is ready to use.
type Manager struct {
	servers onceMap[*knownServer]
	// harmless holds the keys of the schemas that have been seen to leave a server's state as it was.
	harmless sync.Map

	mu sync.Mutex
	// warnings holds, by the source's key, the next lease's Warnings. They are kept
	// here because the session, or the server, may be gone by then.
	warnings map[string][]error
}

// knownServer is a server that the process has found.
type knownServer struct {
	Server
	manager *Manager
	key     string // its source's

	sessions   onceMap[*adminSession] // the current one, under ""
	hadSession atomic.Bool
	retired    atomic.Bool // by this process
	unclonable sync.Map    // by a template's name, the [ErrNoClone] that cloning it gave
}

// Acquire leases a fresh database that has the schema. The caller must end the
// lease with Release or Keep.
func (m *Manager) Acquire(ctx context.Context, from Source, schema Schema, progress Progress) (l *Lease, err error) {
	err = m.withSession(ctx, from, func(s *adminSession) (err error) {
		if l, err = s.lease(ctx, schema, progress); err == nil {
			s.enter() // until the lease ends
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	l.Warnings = m.warnings[from.Key]
	delete(m.warnings, from.Key)
	return l, nil
}

// RememberApart tells all processes that use the source's server that the schema
// needs a server apart.
func (m *Manager) RememberApart(ctx context.Context, from Source, schema Schema) error {
	return m.withSession(ctx, from, func(s *adminSession) error { return s.rememberApart(ctx, schema) })
}

// withSession calls use with a session on the source's server. If the server has
// stopped or is spoiled, it finds another and calls use again.
func (m *Manager) withSession(ctx context.Context, from Source, use func(*adminSession) error) error {
	var lost error
	spoiled := 0
	for failures, replacements := 0, 0; failures < maxFailures && replacements < maxReplacements; {
		server, err := m.servers.get(ctx, from.Key, func() (*knownServer, error) {
			found, err := from.Find(ctx, lost)
			if err != nil {
				return nil, err
			}
			return &knownServer{Server: found, manager: m, key: from.Key}, nil
		})
		if err != nil {
			return errors.Join(lost, err)
		}
		if err = server.attempt(ctx, use); err == nil || is[PermanentError](err) || ctx.Err() != nil {
			return err
		}
		switch refused := server.refused(err); {
		case refused && server.Existing:
			return err
		case refused || is[SpoiledError](err):
			if retireErr := server.retire(ctx); retireErr != nil {
				return errors.Join(err, retireErr)
			}
			if spoiled++; spoiled == maxSpoiled {
				m.servers.forget(from.Key, server)
				return fmt.Errorf("%w: %w", ErrContended, err)
			}
		case errors.Is(err, errReplaced) || errors.Is(err, errEvicted):
			replacements++
		default:
			failures++
		}
		if lost = err; !server.Existing {
			m.servers.forget(from.Key, server)
		}
	}
	if errors.Is(lost, errReplaced) {
		return ErrContended
	}
	return lost
}

// attempt calls use once. After an error that may be the session's fault, the
// next attempt gets a new session, which reads the ledger again.
func (k *knownServer) attempt(ctx context.Context, use func(*adminSession) error) error {
	if k.retired.Load() {
		return errReplaced
	}
	defer k.Host.KeepAwake(ctx)()
	s, err := k.join(ctx)
	if err != nil {
		return err
	}
	defer s.leave() // also if the schema's code ends the test
	if err = use(s); err != nil && !is[PermanentError](err) && !is[SpoiledError](err) {
		k.sessions.forget("", s)
		err = errors.Join(err, s.explainExit(ctx))
	}
	return err
}

// warn notes a failure for the next lease's Warnings. A nil err is ignored.
func (k *knownServer) warn(err error) {
	if err == nil {
		return
	}
	m := k.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.warnings == nil {
		m.warnings = map[string][]error{}
	}
	m.warnings[k.key] = append(m.warnings[k.key], err)
}

func (k *knownServer) refused(err error) bool {
	return err != nil && k.Refused != nil && k.Refused(err)
}

// retire takes a shared server out of use, even if ctx has ended.
func (k *knownServer) retire(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), retireTimeout)
	defer cancel()
	k.retired.Store(true)
	return k.Host.Retire(ctx)
}
