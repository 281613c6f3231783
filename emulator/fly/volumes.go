package fly

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// volume is a volume as an organization's list shows it. The routes of an app
// leave out UpdatedAt and App.
type volume struct {
	ID                string    `json:"id"`
	Name              string    `json:"name"`
	State             string    `json:"state"`
	SizeGB            int       `json:"size_gb"`
	Region            string    `json:"region"`
	Zone              string    `json:"zone"`
	Encrypted         bool      `json:"encrypted"`
	FSType            string    `json:"fstype"`
	Machine           *string   `json:"attached_machine_id"`
	SnapshotRetention int       `json:"snapshot_retention"`
	AutoBackup        bool      `json:"auto_backup_enabled"`
	HostStatus        string    `json:"host_status"`
	CreatedAt         time.Time `json:"created_at"`
	UpdatedAt         time.Time `json:"updated_at,omitzero"`
	App               string    `json:"app_name,omitempty"`
}

var (
	volumes          = service.NewCollection[volume]("fly-volumes")
	volumesByApp     = volumes.Index(func(v volume) []string { return []string{v.App} })
	volumesByName    = volumes.Index(func(v volume) []string { return []string{v.App + "/" + v.Name} })
	volumesByMachine = volumes.Index(func(v volume) []string {
		if v.Machine == nil {
			return nil
		}
		return []string{*v.Machine}
	})
)

const maxVolumeGB = 500

var validVolumeName = regexp.MustCompile(`^[a-z0-9_]{1,30}$`)

func (v volume) view() volume {
	v.UpdatedAt, v.App = time.Time{}, ""
	return v
}

func (v volume) save(tx *service.Tx, app string) volume {
	v.UpdatedAt, v.App = nowInSeconds(tx), app
	volumes.Put(tx, v.ID, v)
	return v.view()
}

func (v volume) errAttached() error {
	return failedPrecondition("volume is currently bound to machine: %s", *v.Machine)
}

// backupSettings are the settings that both a create and an update take.
type backupSettings struct {
	SnapshotRetention *int  `json:"snapshot_retention"`
	AutoBackup        *bool `json:"auto_backup_enabled"`
}

func (b backupSettings) apply(v *volume) error {
	v.SnapshotRetention, v.AutoBackup = *cmp.Or(b.SnapshotRetention, &v.SnapshotRetention), *cmp.Or(b.AutoBackup, &v.AutoBackup)
	if v.SnapshotRetention < 1 || v.SnapshotRetention > 60 {
		return refusal.Invalid("snapshot_retention must be between 1 and 60 days")
	}
	return nil
}

func createVolume(s appRequest) (volume, error) {
	var body struct {
		backupSettings
		Name, Region, FSType string
		SizeGB               int `json:"size_gb"`
		Encrypted            *bool
		Snapshot             string `json:"snapshot_id"`
		Source               string `json:"source_volume_id"`
	}
	switch err := s.Decode(&body); {
	case err != nil:
		return volume{}, err
	case body.Snapshot != "" || body.Source != "":
		return volume{}, refusal.NotModelled("making a volume from a snapshot or another volume")
	case !validVolumeName.MatchString(body.Name):
		return volume{}, refusal.Invalid("a volume's name is 1 to 30 lowercase letters, digits and underscores")
	case body.SizeGB < 0 || body.SizeGB > maxVolumeGB:
		return volume{}, refusal.Invalid("size_gb must be between 1 and %d", maxVolumeGB)
	}
	random := s.tx.NewID()
	v := volume{
		ID: "vol_" + random[:16], Name: body.Name, State: created, SizeGB: cmp.Or(body.SizeGB, 1),
		Region: cmp.Or(body.Region, nearestRegion), Zone: random[16:20], Encrypted: body.Encrypted == nil || *body.Encrypted,
		FSType: cmp.Or(body.FSType, "ext4"), SnapshotRetention: 5, AutoBackup: true, HostStatus: "ok", CreatedAt: nowInSeconds(s.tx),
	}
	if err := body.apply(&v); err != nil {
		return volume{}, err
	}
	s.Annotate("volumeId", v.ID)
	return v.save(s.tx, s.app.Name), nil
}

func findVolume(s appRequest) (volume, error) {
	v, ok := volumes.Get(s.tx, s.Param("volume"))
	if !ok || v.App != s.app.Name {
		return volume{}, notFound("volume")
	}
	s.Annotate("volumeId", v.ID)
	return v.view(), nil
}

func listVolumes(s appRequest) ([]volume, error) {
	views := []volume{}
	for _, v := range volumesByApp.All(s.tx, s.app.Name) {
		views = append(views, v.view())
	}
	return pageByHeader(s.Call, views, func(v volume) string { return v.ID })
}

func updateVolume(s appRequest) (volume, error) {
	var body backupSettings
	v, err := findVolume(s)
	if err := cmp.Or(err, s.Decode(&body), body.apply(&v)); err != nil {
		return volume{}, err
	}
	return v.save(s.tx, s.app.Name), nil
}

func extendVolume(s appRequest) (object, error) {
	var body struct {
		SizeGB int `json:"size_gb"`
	}
	v, err := findVolume(s)
	if err := cmp.Or(err, s.Decode(&body)); err != nil {
		return nil, err
	}
	if body.SizeGB <= v.SizeGB || body.SizeGB > maxVolumeGB {
		return nil, refusal.Invalid("size_gb must be over the present %d, and at most %d", v.SizeGB, maxVolumeGB)
	}
	v.SizeGB = body.SizeGB
	return object{"volume": v.save(s.tx, s.app.Name), "needs_restart": false}, nil
}

func deleteVolume(s appRequest) (volume, error) {
	v, err := findVolume(s)
	if err != nil {
		return volume{}, err
	}
	if v.Machine != nil {
		return volume{}, v.errAttached()
	}
	volumes.Delete(s.tx, v.ID)
	v.State = destroyed
	return v, nil
}

// attachVolumes binds the volumes that a machine's config mounts, by id or by
// name. A new machine that names no region gets its volume's region, or else
// nearestRegion.
func (s appRequest) attachVolumes(m *machine) error {
	var had []string
	for id := range volumesByMachine.All(s.tx, m.ID) {
		had = append(had, id)
	}
	for i, wanted := range m.Config.Volumes {
		v, err := s.mountable(*m, wanted)
		if err != nil {
			return err
		}
		v.Machine, m.Region, m.Config.Volumes[i] = new(m.ID), v.Region, v.ID
		v.save(s.tx, s.app.Name)
	}
	if m.State != "" && !slices.Equal(had, m.Config.Volumes) {
		return refusal.Invalid("an update cannot change which volume a machine mounts")
	}
	m.Region = cmp.Or(m.Region, nearestRegion)
	return nil
}

func (s appRequest) mountable(m machine, wanted string) (volume, error) {
	if own, ok := volumesByMachine.Get(s.tx, m.ID); ok && (own.ID == wanted || own.Name == wanted) {
		return own, nil
	}
	near := func(v volume) bool { return m.Region == "" || m.Region == v.Region }
	if v, ok := volumes.Get(s.tx, wanted); ok && v.App == m.App {
		if v.Machine != nil {
			return v, v.errAttached()
		}
		if !near(v) {
			return v, refusal.Invalid("volume %s is in the region %s, not %s", v.ID, v.Region, m.Region)
		}
		return v, nil
	}
	for _, v := range volumesByName.All(s.tx, s.key(wanted)) {
		if v.Machine == nil && near(v) {
			return v, nil
		}
	}
	return volume{}, refusal.Invalid("the app has no free volume %.80q to mount", wanted)
}

func detachVolumes(tx *service.Tx, machineID string) {
	for _, v := range volumesByMachine.All(tx, machineID) {
		v.Machine = nil
		v.save(tx, v.App)
	}
}
