package fly

import (
	"cmp"
	"encoding/binary"
	"iter"
	"net/http"
	"regexp"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

type app struct {
	ID             string    `json:"id"`
	NumericID      int32     `json:"internal_numeric_id"`
	Name           string    `json:"name"`
	Org            string    `json:"org_slug"`
	Network        string    `json:"network"`
	Role           string    `json:"app_role,omitempty"`
	IdempotencyKey string    `json:"idempotency_key,omitempty"`
	SecretsVersion uint64    `json:"secrets_version"`
	CreatedAt      time.Time `json:"created_at"`
}

var (
	apps      = service.NewCollection[app]("fly-apps") // by name
	appsByOrg = apps.Index(func(a app) []string { return []string{a.Org} })
)

var validAppName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,62}$`)

func createApp(c *service.Call) error {
	var body struct {
		AppName        string `json:"app_name"`
		Name           string `json:"name"` // what newer clients send
		Org            string `json:"org_slug"`
		Network        string `json:"network"`
		Role           string `json:"app_role_id"`
		IdempotencyKey string `json:"idempotency_key"`
	}
	if err := c.Decode(&body); err != nil {
		return err
	}
	a := app{Name: cmp.Or(body.AppName, body.Name), Org: body.Org, Network: cmp.Or(body.Network, "default"), Role: body.Role, IdempotencyKey: body.IdempotencyKey}
	if a.Name == "" || a.Org == "" {
		return refusal.Invalid("app_name and org_slug are required")
	}
	if !validAppName.MatchString(a.Name) {
		return refusal.Invalid("an app's name is at most 63 lowercase letters, digits and dashes")
	}
	c.Annotate("appName", a.Name)
	var reply object
	err := c.Update(func(tx *service.Tx) error {
		switch existing, taken := apps.Get(tx, a.Name); {
		case !taken:
			a.ID, a.CreatedAt = tx.NewID()[:16], tx.Now()
			a.NumericID = int32(binary.BigEndian.Uint32(randomBytes(tx, 4)) >> 8)
			apps.Put(tx, a.Name, a)
		case a.IdempotencyKey != "" && a.IdempotencyKey == existing.IdempotencyKey:
			a = existing
		default:
			return refusal.Conflict("app %s already exists: %w", a.Name, errNameTaken)
		}
		tx.Accept()
		reply = a.view(tx)
		reply["created_at"] = a.CreatedAt.UnixMilli()
		return nil
	})
	if err != nil {
		return err
	}
	return c.JSON(http.StatusCreated, reply)
}

func count[T any](records iter.Seq2[string, T]) (n int) {
	for range records {
		n++
	}
	return n
}

func (a app) view(tx *service.Tx) object {
	machineCount, status := count(machinesByApp.All(tx, a.Name)), "pending"
	if machineCount > 0 {
		status = "deployed"
	}
	view := object{
		"id": a.ID, "internal_numeric_id": a.NumericID, "name": a.Name, "network": a.Network, "status": status,
		"machine_count": machineCount, "volume_count": count(volumesByApp.All(tx, a.Name)),
		"organization": object{"name": a.Org, "slug": a.Org},
	}
	if a.Role != "" {
		view["app_role"] = a.Role
	}
	return view
}

func showApp(s appRequest) (object, error) { return s.app.view(s.tx), nil }

func listApps(c *service.Call) error {
	tx := c.View()
	records := apps.All(tx)
	if org := c.Query().Get("org_slug"); org != "" {
		records = appsByOrg.All(tx, org)
	}
	var all []app
	for _, a := range records {
		if role := c.Query().Get("app_role"); role == "" || role == a.Role {
			all = append(all, a)
		}
	}
	selected, next, err := page(c, paging{maxLimit: 5000}, all, func(a app) string { return a.Name })
	if err != nil {
		return err
	}
	views := make([]object, len(selected))
	for i, a := range selected {
		views[i] = a.view(tx)
	}
	return c.JSON(http.StatusOK, withCursor(object{"apps": views, "total_apps": len(all)}, next))
}

func (l *lifecycle) deleteApp(s appRequest) (noBody, error) {
	for _, m := range machinesByApp.All(s.tx, s.app.Name) {
		l.deleteMachine(s.tx, m)
	}
	deleteAll(s.tx, volumes, volumesByApp.All(s.tx, s.app.Name))
	deleteAll(s.tx, secrets, secrets.Prefix(s.tx, s.key("")))
	deleteAll(s.tx, addresses, addresses.Prefix(s.tx, s.key("")))
	deleteAll(s.tx, certificates, certificates.Prefix(s.tx, s.key("")))
	apps.Delete(s.tx, s.app.Name)
	s.Annotate("appName", s.app.Name)
	return noBody{}, nil
}

func deleteAll[T any](tx *service.Tx, c *service.Collection[T], records iter.Seq2[string, T]) {
	for id := range records {
		c.Delete(tx, id)
	}
}
