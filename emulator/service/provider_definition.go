package service

import "io"

// Definition describes an emulated service. It is all that a provider gives to
// [New].
type Definition struct {
	// Name identifies the service, as in "docker". Version is that of the
	// emulated API.
	Name, Version string

	// Routes is the vendor's API.
	Routes []Route

	// AdminRoutes are the provider's own controls, with paths relative to the admin
	// prefix. They need the admin key and act on the main branch of the selected
	// namespace. Faults and the journal do not apply to them, and they make a
	// checkpoint only through [Tx.Accept].
	AdminRoutes []Route

	// Collections and Timers list all that the provider uses.
	Collections []AnyCollection
	Timers      []*Timer

	// Presets are offered beside the standard ones.
	Presets []Preset

	// Actions are the buttons that the admin page puts beside records.
	Actions []Action

	// Init, if set, fills an empty namespace: on first use and after a reset.
	Init func(*Tx) error

	// Resume, if set, runs when an instance takes its state from a checkpoint or a
	// snapshot, before any request sees it. Goroutines and connections are not part
	// of that state, so Resume corrects the records that depend on them: a
	// container whose program no longer runs is marked as exited, for example.
	Resume func(*Tx) error

	// Prepare, if set, sees each vendor request before routing, faults and the
	// journal do. It may change [Call.Path] and [Call.APIVersion] and set headers.
	// An error that it returns is sent like a handler's. But if no route matches
	// the request, NotFound answers instead.
	Prepare Handler

	// NotFound answers a request that no route matches. The default is a 404
	// through WriteError.
	NotFound Handler

	// WriteError writes an error in the vendor's shape. It gets the errors of
	// handlers, injected statuses and the runtime's own refusals, such as a body
	// that is too large. The status is [StatusOf] the error. The default writes
	// {"message": "…"}.
	WriteError func(c *Call, status int, err error)
}

// Route is one operation.
type Route struct {
	// ID names the operation in faults, the journal and metrics.
	ID string

	// Method is matched exactly: a GET route does not serve HEAD.
	Method string

	// Path is made of literal segments, {name} for any one segment, and at most
	// one {name...} for one segment or more, as in /images/{name...}/json.
	// Where several routes match, the one with most literal segments wins.
	Path string

	Summary string

	// Handler serves the operation. A route without one is declared as not
	// modelled, and answers 501 with its ID.
	Handler Handler

	// Upload puts the body under [Limits.MaxUploadBytes] instead of
	// [Limits.MaxBodyBytes].
	Upload bool

	// Unpack, if set, reads the body as it arrives, so that a large one is not in
	// memory twice. It must change nothing, and must [Call.Reserve] what it keeps.
	// The handler gets the result as [Call.Unpacked], once the whole body has arrived.
	Unpack func(c *Call, body io.Reader) any
}

// Handler serves a request. An error that it returns goes to
// [Definition.WriteError], unless it is [ErrDrop] or the reply has begun: then
// the connection is cut.
type Handler func(*Call) error

// Action is a button beside a record on the admin page. It posts a JSON object
// of its fields to one of the provider's admin routes.
type Action struct {
	Label      string `json:"label"`
	Collection string `json:"collection"`

	// Path is that of a POST admin route, in which {id} is the record's id.
	Path   string  `json:"path"`
	Fields []Field `json:"fields"`

	// When, if set, says whether the record with this id has the button.
	When func(tx *Tx, id string) bool `json:"-"`
}

// Field is one input of an [Action].
type Field struct {
	Name  string `json:"name"` // the key in the posted object
	Label string `json:"label"`

	// Number makes the value a JSON number instead of a string.
	Number  bool   `json:"number"`
	Default string `json:"default"`
}
