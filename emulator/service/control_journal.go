package service

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Entry is one vendor request in the journal. It never holds a body or a query
// value. It is written when the reply's headers are, so a request that is
// still waiting for them has none yet.
type Entry struct {
	// Seq rises with each entry, across all namespaces.
	Seq uint64 `json:"seq"`

	Service     string    `json:"service"`
	Namespace   string    `json:"namespace"`
	Branch      string    `json:"branch,omitempty"` // empty for main
	At          time.Time `json:"at"`               // on the namespace's clock
	Method      string    `json:"method"`
	Path        string    `json:"path"`
	OperationID string    `json:"operationId,omitempty"`
	Unmatched   bool      `json:"unmatched"`

	// Status is 0 for a dropped connection.
	Status int `json:"status"`

	// Duration is the real time until the reply's headers. Delay is the wait that
	// latency and faults added.
	Duration time.Duration `json:"-"`
	Delay    time.Duration `json:"-"`

	FaultID string `json:"faultId,omitempty"`

	// IDs are those given to [Call.Annotate].
	IDs map[string]string `json:"ids,omitempty"`

	// Accepted is true if the request changed the state, even if its reply was then
	// lost. Checkpoint is the id of the state after that change.
	Accepted   bool   `json:"accepted,omitempty"`
	Checkpoint string `json:"checkpoint,omitempty"`

	// Request is set if the service refused the request. It has the body's
	// ContentType, BodyBytes and TransferEncoding.
	Request *bodyInfo `json:"request,omitempty"`
}

// bodyInfo describes a request's body without its content.
type bodyInfo struct {
	ContentType      string `json:"contentType"`
	BodyBytes        int    `json:"bodyBytes"`
	TransferEncoding string `json:"transferEncoding"`
}

// MarshalJSON writes the entry as GET /requests lists it.
func (e Entry) MarshalJSON() ([]byte, error) {
	type plain Entry
	return json.Marshal(struct {
		plain
		Duration millis `json:"durationMs"`
		Delay    millis `json:"delayMs,omitempty"`
	}{plain(e), millis(e.Duration), millis(e.Delay)})
}

func (e Entry) clone() Entry {
	e.IDs, e.Request = maps.Clone(e.IDs), clonePointer(e.Request)
	return e
}

// Filter selects journal entries. The zero value selects all.
type Filter struct {
	OperationID, Method, Path, FaultID string
	Status                             *int
	Since                              time.Time // inclusive
	Limit                              int       // keep only the newest
}

func (f Filter) matches(e *Entry) bool {
	return (f.OperationID == "" || f.OperationID == e.OperationID) &&
		(f.Method == "" || strings.EqualFold(f.Method, e.Method)) &&
		(f.Path == "" || f.Path == e.Path) &&
		(f.FaultID == "" || f.FaultID == e.FaultID) &&
		(f.Status == nil || *f.Status == e.Status) &&
		!e.At.Before(f.Since)
}

func (f Filter) newest(entries []Entry) []Entry {
	if f.Limit > 0 && len(entries) > f.Limit {
		return entries[len(entries)-f.Limit:]
	}
	return entries
}

// Metrics counts vendor requests.
type Metrics struct {
	Requests int `json:"requests"`

	// ByOperation is keyed by "<operation> <status>". The operation of a
	// request that no route matched is "(unmatched)".
	ByOperation map[string]int `json:"byOperation"`

	// Unmatched has the Method, Path and Count of requests that no route matched,
	// for the first 1,000 different ones.
	Unmatched []unmatchedCount `json:"unmatched"`

	Faults        int           `json:"faults"`
	TotalDuration time.Duration `json:"-"`
}

// unmatchedCount counts requests that no route matched.
type unmatchedCount struct {
	Method string `json:"method"`
	Path   string `json:"path"`
	Count  int    `json:"count"`
}

// MarshalJSON writes the metrics as GET /metrics does.
func (m Metrics) MarshalJSON() ([]byte, error) {
	type plain Metrics
	return json.Marshal(struct {
		plain
		TotalDuration millis `json:"totalDurationMs"`
	}{plain(m), millis(m.TotalDuration)})
}

const (
	maxUnmatched   = 1000
	maxJournalPath = 2048 // bytes; the rest is left out
)

type operationStatus struct {
	operation string
	status    int
}

// journal holds a namespace's latest entries in a ring buffer, and the counters
// for [Metrics].
type journal struct {
	mu      sync.Mutex
	entries []Entry
	oldest  int

	outcomes  map[operationStatus]int
	unmatched map[unmatchedCount]int // the keys have a Count of 0
	faults    int
	duration  time.Duration
}

func (j *journal) record(e *Entry, size int, seq *atomic.Uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	e.Seq = seq.Add(1)
	if len(j.entries) < size {
		j.entries = append(j.entries, *e)
	} else if size > 0 {
		j.entries[j.oldest] = *e
		j.oldest = (j.oldest + 1) % size
	}
	if j.outcomes == nil {
		j.outcomes, j.unmatched = map[operationStatus]int{}, map[unmatchedCount]int{}
	}
	j.outcomes[operationStatus{e.OperationID, e.Status}]++
	if e.Unmatched {
		if key := (unmatchedCount{Method: e.Method, Path: e.Path}); len(j.unmatched) < maxUnmatched || j.unmatched[key] > 0 {
			j.unmatched[key]++
		}
	}
	if e.FaultID != "" {
		j.faults++
	}
	j.duration += e.Duration
}

// Requests returns the journal's entries that f selects, oldest first.
func (a *Admin) Requests(f Filter) []Entry {
	j := &a.namespace().journal
	j.mu.Lock()
	defer j.mu.Unlock()
	selected := []Entry{}
	for i := range j.entries {
		if e := &j.entries[(j.oldest+i)%len(j.entries)]; f.matches(e) {
			selected = append(selected, e.clone())
		}
	}
	return f.newest(selected)
}

// ClearRequests empties the journal.
func (a *Admin) ClearRequests() {
	j := &a.namespace().journal
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries, j.oldest = nil, 0
}

// Metrics returns the namespace's counters.
func (a *Admin) Metrics() Metrics { return sumMetrics([]*Admin{a}) }

// ClearMetrics zeroes the namespace's counters.
func (a *Admin) ClearMetrics() {
	j := &a.namespace().journal
	j.mu.Lock()
	defer j.mu.Unlock()
	j.outcomes, j.unmatched, j.faults, j.duration = nil, nil, 0, 0
}

func sumMetrics(namespaces []*Admin) Metrics {
	m := Metrics{ByOperation: map[string]int{}, Unmatched: []unmatchedCount{}}
	unmatched := map[unmatchedCount]int{}
	for _, a := range namespaces {
		j := &a.namespace().journal
		j.mu.Lock()
		for o, n := range j.outcomes {
			m.Requests += n
			m.ByOperation[cmp.Or(o.operation, "(unmatched)")+" "+strconv.Itoa(o.status)] += n
		}
		for key, n := range j.unmatched {
			unmatched[key] += n
		}
		m.Faults += j.faults
		m.TotalDuration += j.duration
		j.mu.Unlock()
	}
	for key, n := range unmatched {
		key.Count = n
		m.Unmatched = append(m.Unmatched, key)
	}
	slices.SortFunc(m.Unmatched, func(a, b unmatchedCount) int {
		return cmp.Or(b.Count-a.Count, strings.Compare(a.Path, b.Path), strings.Compare(a.Method, b.Method))
	})
	return m
}
