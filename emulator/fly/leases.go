package fly

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

const (
	nonceHeader = "fly-machine-lease-nonce"

	// leaseOwner is the owner of every lease. On Fly it is the token's user, but
	// the emulator reads no token.
	leaseOwner = "mockingbird@example.com"

	defaultLeaseSeconds = 30
	maxLeaseSeconds     = 365 * 24 * 60 * 60
)

type lease struct {
	Nonce       string    `json:"nonce"`
	Expires     time.Time `json:"expires"`
	Description string    `json:"description"`
	Version     string    `json:"version"`
}

type leaseView struct {
	Nonce       string `json:"nonce,omitempty"`
	ExpiresAt   int64  `json:"expires_at"`
	Owner       string `json:"owner"`
	Description string `json:"description"`
	Version     string `json:"version,omitempty"`
}

func (l lease) view(forHolder bool) leaseView {
	v := leaseView{ExpiresAt: l.Expires.Unix(), Owner: leaseOwner, Description: l.Description}
	if forHolder {
		v.Nonce, v.Version = l.Nonce, l.Version
	}
	return v
}

func (l lease) reply() object { return object{"status": "success", "data": l.view(true)} }

// leaseHeld is the error for a caller without the nonce.
type leaseHeld struct{ lease }

func (e leaseHeld) Error() string {
	return fmt.Sprintf("lease currently held by %s, expires at %s", leaseOwner, e.Expires.Format(time.RFC3339))
}

// heldLease returns the machine's lease, unless it has none or it has expired.
func (m machine) heldLease(tx *service.Tx) *lease {
	if m.Lease == nil || !tx.Now().Before(m.Lease.Expires) {
		return nil
	}
	return m.Lease
}

func (s appRequest) checkLease(m machine) error {
	if held := m.heldLease(s.tx); held != nil && held.Nonce != s.Request.Header.Get(nonceHeader) {
		return &service.Error{Status: http.StatusConflict, Err: leaseHeld{*held}}
	}
	return nil
}

// grantLease extends the lease that is held, or makes one.
func (m *machine) grantLease(tx *service.Tx, seconds int64, description string) error {
	if seconds < 0 || seconds > maxLeaseSeconds {
		return refusal.Invalid("a lease's ttl must be between 1 and %d seconds", maxLeaseSeconds)
	}
	granted := lease{Expires: tx.Now().Add(time.Duration(seconds) * time.Second), Description: description, Version: m.InstanceID}
	if held := m.heldLease(tx); held != nil {
		granted.Nonce, granted.Description = held.Nonce, cmp.Or(description, held.Description)
	} else {
		granted.Nonce = tx.NewID()[:12]
	}
	m.Lease = &granted
	return nil
}

func showLease(s appRequest, m machine) (object, error) {
	held := m.heldLease(s.tx)
	if held == nil {
		return nil, notFound("lease")
	}
	return held.reply(), nil
}

func acquireLease(s appRequest, m machine) (_ object, err error) {
	var body struct {
		TTL         int64
		Description string
	}
	if err := s.Decode(&body); err != nil {
		return nil, err
	}
	if text := s.Query().Get("ttl"); text != "" { // where Fly's own client puts it
		if body.TTL, err = strconv.ParseInt(text, 10, 64); err != nil {
			return nil, refusal.Invalid("ttl must be a number of seconds")
		}
	}
	if err := s.checkLease(m); err != nil {
		return nil, err
	}
	// Refuse to refresh a lease that has expired. A new one would let the client
	// believe that it had held the lease all along.
	if s.Request.Header.Get(nonceHeader) != "" && m.heldLease(s.tx) == nil {
		return nil, notFound("lease")
	}
	if err := m.grantLease(s.tx, cmp.Or(body.TTL, defaultLeaseSeconds), body.Description); err != nil {
		return nil, err
	}
	machines.Put(s.tx, m.ID, m)
	return m.Lease.reply(), nil
}

// releaseLease also works on a machine that is being destroyed, since a client
// destroys under a lease and then releases it.
var releaseLease = write(http.StatusOK, onMachine(func(s appRequest, m machine) (object, error) {
	if m.heldLease(s.tx) == nil {
		return nil, notFound("lease")
	}
	if err := s.checkLease(m); err != nil {
		return nil, err
	}
	m.Lease = nil
	machines.Put(s.tx, m.ID, m)
	return object{"status": "success", "data": okReply}, nil
}))
