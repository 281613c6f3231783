package fly

import (
	"cmp"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

type machine struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	State     string    `json:"state"`
	App       string    `json:"app"`
	Region    string    `json:"region"`
	PrivateIP string    `json:"private_ip"`
	Cordoned  bool      `json:"cordoned"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
	version

	// ExitCode is that of the stop that is under way or has ended.
	ExitCode int `json:"exit_code,omitempty"`

	// AfterReplacing is the state that follows "replacing", if the update had skip_launch.
	AfterReplacing string  `json:"resting,omitempty"`
	Lease          *lease  `json:"lease,omitempty"` // it may have expired
	Events         []event `json:"events"`          // newest first
}

type version struct {
	InstanceID string `json:"instance_id"`
	Config     config `json:"config"`
}

var (
	machines       = service.NewCollection[machine]("fly-machines")
	machinesByApp  = machines.Index(func(m machine) []string { return []string{m.App} })
	machinesByName = machines.Index(func(m machine) []string { return []string{m.App + "/" + m.Name} })

	// versions are the replaced ones, under <machine id>/<instance id>.
	versions          = service.NewCollection[replacedVersion]("fly-versions")
	versionsByMachine = versions.Index(func(v replacedVersion) []string { return []string{v.Machine} })
)

type replacedVersion struct {
	Machine string `json:"machine"`
	State   string `json:"state"`
	version
}

type machineView struct {
	ID         string     `json:"id"`
	Name       string     `json:"name"`
	State      string     `json:"state"`
	Region     string     `json:"region"`
	InstanceID string     `json:"instance_id"`
	Version    string     `json:"version"`
	PrivateIP  string     `json:"private_ip"`
	ImageRef   imageRef   `json:"image_ref"`
	CreatedAt  time.Time  `json:"created_at"`
	UpdatedAt  time.Time  `json:"updated_at"`
	Cordoned   bool       `json:"cordoned"`
	Config     rawObject  `json:"config,omitempty"`
	Events     []event    `json:"events,omitempty"`
	HostStatus string     `json:"host_status,omitempty"`
	Lease      *leaseView `json:"lease,omitempty"`
	Nonce      string     `json:"nonce,omitempty"`
}

func (m machine) summary() machineView {
	return machineView{
		ID: m.ID, Name: m.Name, State: m.State, Region: m.Region, InstanceID: m.InstanceID, Version: m.InstanceID,
		PrivateIP: m.PrivateIP, ImageRef: m.Config.ImageRef, CreatedAt: m.CreatedAt, UpdatedAt: m.UpdatedAt, Cordoned: m.Cordoned,
	}
}

func (s appRequest) view(m machine) machineView {
	v := m.summary()
	v.Config, v.Events, v.HostStatus = m.Config.view(), m.Events[:min(len(m.Events), shownEvents)], "ok"
	if held := m.heldLease(s.tx); held != nil && boolParam(s.Call, "include_leases") {
		v.Lease = new(held.view(false))
	}
	return v
}

// launchRequest is the body of a create or an update.
type launchRequest struct {
	Name           string    `json:"name"`
	Region         string    `json:"region"`
	Config         rawObject `json:"config"`
	SkipLaunch     bool      `json:"skip_launch"`
	Cordoned       bool      `json:"skip_service_registration"`
	LeaseTTL       int64     `json:"lease_ttl"`
	CurrentVersion string    `json:"current_version"`
}

func (s appRequest) launchRequest() (request launchRequest, parsed config, err error) {
	if err := s.Decode(&request); err != nil {
		return request, parsed, err
	}
	parsed, err = parseConfig(request.Config)
	return request, parsed, err
}

// launch is the last step of a create or an update. It attaches volumes, takes
// the lease that was asked for, and puts the machine in its next state.
func (l *lifecycle) launch(s appRequest, m machine, request launchRequest, state string) (machineView, error) {
	if err := s.attachVolumes(&m); err != nil {
		return machineView{}, err
	}
	if request.LeaseTTL != 0 {
		if err := m.grantLease(s.tx, request.LeaseTTL, ""); err != nil {
			return machineView{}, err
		}
	}
	v := s.view(l.setState(s.tx, m, state, byUser))
	if request.LeaseTTL != 0 {
		v.Nonce = m.Lease.Nonce
	}
	return v, nil
}

func (l *lifecycle) create(s appRequest) (machineView, error) {
	request, parsed, err := s.launchRequest()
	if err != nil {
		return machineView{}, err
	}
	id := s.tx.NewID()[:14]
	m := machine{
		ID: id, Name: cmp.Or(request.Name, "machine-"+id), App: s.app.Name, Region: request.Region,
		PrivateIP: randomAddress(s.tx, privateRange).String(), Cordoned: request.Cordoned, CreatedAt: nowInSeconds(s.tx),
		version: version{newULID(s.tx), parsed},
	}
	if other, taken := machinesByName.Get(s.tx, s.key(m.Name)); taken {
		return machineView{}, refusal.Conflict("already_exists: machine %s has the name %q: %w", other.ID, m.Name, errNameTaken)
	}
	state := creating
	if request.SkipLaunch {
		state = created
	}
	v, err := l.launch(s, m, request, state)
	if err == nil {
		s.Annotate("machineId", id)
	}
	return v, err
}

var privateRange = netip.MustParsePrefix("fdaa:0:1:a7b::/64")

func (l *lifecycle) update(s appRequest, m machine) (machineView, error) {
	request, parsed, err := s.launchRequest()
	switch {
	case err != nil:
		return machineView{}, err
	case request.CurrentVersion != "" && request.CurrentVersion != m.InstanceID:
		return machineView{}, refusal.Conflict("aborted: the machine's version is %s, not the current_version given", m.InstanceID)
	case request.Region != "" && request.Region != m.Region:
		return machineView{}, refusal.Invalid("a machine's region cannot be changed")
	}
	versions.Put(s.tx, m.ID+"/"+m.InstanceID, replacedVersion{m.ID, replaced, m.version})
	m.version, m.Cordoned = version{newULID(s.tx), parsed}, m.Cordoned || request.Cordoned
	switch {
	case !request.SkipLaunch:
		m.AfterReplacing = ""
	case m.State == created:
		m.AfterReplacing = created
	default:
		m.AfterReplacing = cmp.Or(m.AfterReplacing, stopped)
	}
	return l.launch(s, m, request, replacing)
}

func showMachine(s appRequest, m machine) (machineView, error) {
	if wanted := s.Query().Get("version"); wanted != "" && wanted != m.InstanceID {
		old, ok := versions.Get(s.tx, m.ID+"/"+wanted)
		if !ok {
			return machineView{}, notFound("machine version")
		}
		m.State, m.version, m.Events = replaced, old.version, nil
	}
	return s.view(m), nil
}

func listMachines(s appRequest) ([]machineView, error) {
	selects, err := regionAndStateFilter(s.Call)
	if err != nil {
		return nil, err
	}
	metadata := map[string]string{}
	for name, values := range s.Query() {
		if key, ok := strings.CutPrefix(name, "metadata."); ok {
			metadata[key] = values[0]
		}
	}
	var selected []machine
	for _, m := range machinesByApp.All(s.tx, s.app.Name) {
		if selects(m.Region, m.State) && m.Config.hasMetadata(metadata) {
			selected = append(selected, m)
		}
	}
	selected, err = pageByHeader(s.Call, selected, func(m machine) string { return m.ID })
	views, brief := make([]machineView, len(selected)), boolParam(s.Call, "summary")
	for i, m := range selected {
		if brief {
			views[i] = m.summary()
		} else {
			views[i] = s.view(m)
		}
	}
	return views, err
}

// listVersions puts the newest first.
func listVersions(s appRequest, m machine) ([]object, error) {
	all := []version{}
	for _, v := range versionsByMachine.All(s.tx, m.ID) {
		all = append(all, v.version)
	}
	all = append(all, m.version)
	views := make([]object, len(all))
	for i, v := range all {
		views[len(all)-1-i] = object{"version": v.InstanceID, "user_config": v.Config.view()}
	}
	return views, nil
}

func listEvents(s appRequest, m machine) ([]event, error) {
	limit, err := strconv.Atoi(cmp.Or(s.Query().Get("limit"), strconv.Itoa(shownEvents)))
	if err != nil || limit < 1 {
		return nil, refusal.Invalid("limit must be a positive number")
	}
	return m.Events[:min(len(m.Events), limit)], nil
}

func cordon(on bool) func(appRequest, machine) (object, error) {
	return func(s appRequest, m machine) (object, error) {
		m.Cordoned = on
		m.save(s.tx)
		return okReply, nil
	}
}

func (m *machine) save(tx *service.Tx) {
	m.UpdatedAt = nowInSeconds(tx)
	machines.Put(tx, m.ID, *m)
}
