package service

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"time"
)

// Tx is a consistent view of an instance's state. One from Update may also
// write, until Update returns. One from View panics on a write.
type Tx struct {
	in      *Instance
	state   *state
	now     time.Time
	writing bool

	modified bool // state is a private copy, which may be changed
	changes  []change
	watches  []*watch
	onCommit []func()

	growth   int64 // an estimate of the memory that the changes add
	limited  bool  // CheckMemory was called
	headroom int64

	accepted   bool
	checkpoint string // made by the commit, if accepted
}

// Instance returns the instance that the transaction belongs to.
func (tx *Tx) Instance() *Instance { return tx.in }

// Now returns the time, in UTC, on the namespace's clock when the transaction
// began.
func (tx *Tx) Now() time.Time { return tx.now }

// NewID returns 64 hexadecimal digits that look random, and depend only on the
// seed and on how many ids were made before. The count is part of the state, so
// a rollback or a checkout rewinds it.
func (tx *Tx) NewID() string {
	tx.beginWrite()
	tx.state.ids++
	var input [16]byte
	binary.BigEndian.PutUint64(input[:], tx.in.ns.seed.Load())
	binary.BigEndian.PutUint64(input[8:], tx.state.ids)
	sum := sha256.Sum256(input[:])
	return hex.EncodeToString(sum[:])
}

// Accept marks the transaction as the point where a request takes effect. Its
// commit then makes a checkpoint at once, even if the reply is lost later.
// Within [Call.Update], it also sets [Entry.Accepted], and is where
// [EffectAcceptedDrop] closes the connection.
func (tx *Tx) Accept() {
	tx.mustWrite()
	tx.accepted = true
}

// CheckMemory makes the commit fail unless headroom bytes of [Instance.MemoryLimit]
// stay free after it. The error is a 507 that wraps [syscall.ENOSPC]. Call it where
// a client decides how much is stored. Without it a commit never fails for lack of
// memory, so that an exit or a removal is always recorded.
func (tx *Tx) CheckMemory(headroom int64) {
	tx.mustWrite()
	tx.limited, tx.headroom = true, max(tx.headroom, headroom)
}

// OnCommit runs fn if the transaction commits, before any later one begins. Use
// it for effects that a rollback cannot undo, such as starting a goroutine. fn
// must not block or call Update; it may call [Instance.Go] and
// [Instance.AtFunc].
func (tx *Tx) OnCommit(fn func()) {
	tx.mustWrite()
	tx.onCommit = append(tx.onCommit, fn)
}

func (tx *Tx) mustWrite() {
	if !tx.writing {
		panic("service: a write outside Update")
	}
}

// beginWrite must be called before a write. The first call copies the state's list
// of trees, so that the committed state stays as it is.
func (tx *Tx) beginWrite() {
	tx.mustWrite()
	if !tx.modified {
		next := *tx.state
		next.trees, next.counts = slices.Clone(next.trees), slices.Clone(next.counts)
		tx.state, tx.modified = &next, true
	}
}
