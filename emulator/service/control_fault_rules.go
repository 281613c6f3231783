package service

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"
)

// maxRules is the most rules that a namespace may have. Each request is checked
// against all of them.
const maxRules = 1000

var errTooManyRules = badRequest("a namespace holds at most %d fault rules", maxRules)

// ruleSet is the stored rules of one namespace, or those for all namespaces.
type ruleSet struct {
	mu     sync.Mutex
	rules  []*rule
	nextID int
}

func (s *ruleSet) add(r *rule, namespace string) (Fault, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.addLocked(r, namespace)
}

func (s *ruleSet) addLocked(r *rule, namespace string) (Fault, error) {
	at := s.indexLocked(r.ID)
	if at < 0 && len(s.rules) >= maxRules {
		return Fault{}, errTooManyRules
	}
	for r.ID == "" {
		s.nextID++
		id := "fault_" + strconv.Itoa(s.nextID)
		if namespace == allNamespaces {
			id = "fault_all_" + strconv.Itoa(s.nextID)
		}
		if s.indexLocked(id) < 0 {
			r.ID = id
		}
	}
	r.Namespace = namespace
	if at < 0 {
		s.rules = append(s.rules, r)
	} else {
		s.rules[at] = r
	}
	return r.clone(), nil
}

func (s *ruleSet) indexLocked(id string) int {
	return slices.IndexFunc(s.rules, func(r *rule) bool { return r.ID == id })
}

// replace swaps all rules for these, of which there must be at most maxRules.
func (s *ruleSet) replace(rules []*rule, namespace string, nextID int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rules, s.nextID = nil, nextID
	for _, r := range rules {
		_, _ = s.addLocked(r, namespace) // there is room
	}
}

func (s *ruleSet) list() (faults []Fault, nextID int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	faults = make([]Fault, len(s.rules))
	for i, r := range s.rules {
		faults[i] = r.clone()
	}
	return faults, s.nextID
}

// remove deletes the rules that match accepts, and reports whether there were any.
func (s *ruleSet) remove(match func(*rule) bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := len(s.rules)
	s.rules = slices.DeleteFunc(s.rules, match)
	return len(s.rules) < before
}

// seededRandom gives a namespace its random numbers for fault rates and jitter. The
// seed decides them.
type seededRandom struct {
	mu     sync.Mutex
	source rand.PCG
}

func (r *seededRandom) seed(seed uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.source.Seed(seed, 0x6d6f636b696e67)
}

func (r *seededRandom) draw() float64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return rand.New(&r.source).Float64()
}

func (r *seededRandom) jitter(upTo time.Duration) time.Duration {
	if upTo == 0 {
		return 0
	}
	return time.Duration(r.draw() * float64(upTo))
}

// injection is what latency and the rules have decided for one request.
type injection struct {
	delay       time.Duration
	final       *rule // the rule that answers, drops or times out in the handler's place
	truncate    *int  // bytes of the body left to send
	effects     map[string]json.RawMessage
	lostReplies []guardedRule // the rules with EffectAcceptedDrop that wait for the request to be accepted
}

// guardedRule is a rule, with the lock that guards its counters.
type guardedRule struct {
	*rule
	mu *sync.Mutex
}

// applyRules applies the matching rules to the call, and stops after one that
// answers, drops or times out.
func (c *Call) applyRules(set *ruleSet) {
	set.mu.Lock()
	defer set.mu.Unlock()
	if len(set.rules) == 0 {
		return
	}
	now := c.ns.clock.now()
	for _, r := range set.rules {
		if c.injected.final != nil {
			return
		}
		if !r.matches(c, now) {
			continue
		}
		r.Seen++
		if past := r.Seen - r.After; past <= 0 || past%max(r.Every, 1) != 0 || r.Rate != nil && c.ns.random.draw() >= *r.Rate {
			continue
		}
		c.applyRule(r)
		if c.injected.final == nil && c.rt.isAcceptedDrop(r.Effect) {
			c.injected.lostReplies = append(c.injected.lostReplies, guardedRule{r, &set.mu})
		} else {
			c.countHit(r)
		}
	}
}

func (c *Call) countHit(r *rule) {
	r.Hits++
	c.entry.FaultID = r.ID
}

// claimLostReply reports whether a rule drops the reply to this request, which
// has just been accepted. Such a rule's hit is counted only here, so that a
// refused request does not use it up.
func (c *Call) claimLostReply() bool {
	pending := c.injected.lostReplies
	c.injected.lostReplies = nil
	return slices.ContainsFunc(pending, func(r guardedRule) bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.usedUp() {
			return false
		}
		c.countHit(r.rule)
		return true
	})
}

// applyRule adds the actions of one rule to c.injected.
func (c *Call) applyRule(r *rule) {
	c.injected.delay = min(c.injected.delay+r.Delay+c.ns.random.jitter(r.Jitter), maxWait)
	if r.Truncate != nil {
		c.injected.truncate = new(*r.Truncate)
	}
	if r.Effect != "" {
		if c.injected.effects == nil {
			c.injected.effects = map[string]json.RawMessage{}
		}
		c.injected.effects[r.Effect] = r.Params
	}
	if r.Timeout > 0 || r.Drop || r.Status != 0 {
		c.injected.final = r
	}
}

var errInjected = errors.New("Injected by Mockingbird") //nolint:staticcheck // it is a reply's text, which clients match

// injectFaults applies latency, the request's own rules and the stored ones. It
// reports whether the handler is still to run.
func (c *Call) injectFaults(own []*rule) (proceed bool, err error) {
	if latency := c.ns.latency.Load(); latency != nil {
		wait := latency.of(c.entry.OperationID)
		c.injected.delay = wait.Delay + c.ns.random.jitter(wait.Jitter)
	}
	if len(own) > 0 {
		c.applyRules(&ruleSet{rules: own})
	}
	c.applyRules(&c.ns.faults)
	c.applyRules(&c.rt.faults)
	if c.entry.FaultID != "" {
		c.Header().Set(headerFault, c.entry.FaultID)
	}
	c.entry.Delay = c.injected.delay
	if err := c.pause(c.injected.delay); err != nil {
		return false, err
	}
	r := c.injected.final
	if r == nil {
		return true, nil
	}
	if r.Timeout > 0 || r.Drop {
		_ = c.pause(r.Timeout) // the connection is dropped even if the wait is interrupted
		return false, ErrDrop
	}
	for name, value := range r.Headers {
		c.Header().Set(name, value)
	}
	if r.Body == nil {
		return false, &Error{Status: r.Status, Err: errInjected}
	}
	body, contentType := jsonText(r.Body), "application/json"
	if body != string(r.Body) {
		contentType = "text/plain; charset=utf-8"
	}
	if body != "" && c.Header().Get("Content-Type") == "" {
		c.Header().Set("Content-Type", contentType)
	}
	c.WriteHeader(r.Status)
	_, _ = c.Write([]byte(body)) // the client has left, or the status allows no body
	return false, nil
}

// pause waits in real time or, with virtual time on, moves the clock instead.
func (c *Call) pause(d time.Duration) error {
	if d <= 0 {
		return nil
	}
	if c.ns.virtualTime.Load() {
		c.ns.clock.advance(d)
		return nil
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-c.Context().Done():
		return context.Cause(c.Context())
	}
}

// AddFault stores a rule, or the rules of the preset that it names, and
// returns them as stored.
func (a *Admin) AddFault(f Fault) ([]Fault, error) {
	ns := a.namespace()
	f.Seen, f.Hits = 0, 0
	rules, err := a.rt.compileAll([]Fault{f}, ns.clock.now())
	if err != nil {
		return nil, err
	}
	set, name := &ns.faults, ns.name
	switch f.Namespace {
	case "":
	case allNamespaces:
		set, name = &a.rt.faults, allNamespaces
	default:
		if ns, err = a.rt.checkedLookup(f.Namespace, true); err != nil {
			return nil, err
		}
		set, name = &ns.faults, ns.name
	}
	stored := make([]Fault, len(rules))
	for i, r := range rules {
		if stored[i], err = set.add(r, name); err != nil {
			return nil, err
		}
	}
	return stored, nil
}

// Faults lists the rules that apply in the namespace, including those that have
// reached their Count.
func (a *Admin) Faults() []Fault {
	own, _ := a.namespace().faults.list()
	shared, _ := a.rt.faults.list()
	return append(own, shared...)
}

// RemoveFault removes one of the rules that Faults lists.
func (a *Admin) RemoveFault(id string) error {
	match := func(r *rule) bool { return r.ID == id }
	if !a.namespace().faults.remove(match) && !a.rt.faults.remove(match) {
		return notFound("no fault %q", id)
	}
	return nil
}

// ClearFaults removes the namespace's own rules. Those for every namespace
// ("*") stay.
func (a *Admin) ClearFaults() { a.namespace().faults.remove(func(*rule) bool { return true }) }
