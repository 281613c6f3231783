package fly

import (
	"net/http"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// orgListFields has the fields of a machine or volume by which an organization's list
// is filtered and sorted.
type orgListFields struct {
	id, region, state string
	updated           time.Time
}

// listOrg serves the records of all an organization's apps, least recently
// updated first. The noun is "machine" or "volume".
func listOrg[T, V any](c *service.Call, noun string, byApp *service.Index[T], describe func(T) orgListFields, view func(T) V) error {
	selects, err := regionAndStateFilter(c)
	if err != nil {
		return err
	}
	var after time.Time
	if text := c.Query().Get("updated_after"); text != "" && c.Query().Get("cursor") == "" {
		if after, err = time.Parse(time.RFC3339, text); err != nil {
			return refusal.Invalid("updated_after must be in RFC 3339 form")
		}
	}
	tx := c.View()
	var all []T
	for name := range appsByOrg.All(tx, c.Param("org")) {
		for _, record := range byApp.All(tx, name) {
			if l := describe(record); selects(l.region, l.state) && l.updated.After(after) {
				all = append(all, record)
			}
		}
	}
	selected, next, err := page(c, paging{defaultLimit: 1000, maxLimit: 1000}, all, func(record T) string {
		l := describe(record)
		return l.updated.Format(time.RFC3339) + l.id
	})
	if err != nil {
		return err
	}
	views := make([]V, len(selected))
	for i, record := range selected {
		views[i] = view(record)
	}
	reply := object{noun + "s": views}
	if len(selected) > 0 {
		last := describe(selected[len(selected)-1])
		reply["last_"+noun+"_id"], reply["last_updated_at"] = last.id, last.updated
	}
	return c.JSON(http.StatusOK, withCursor(reply, next))
}

func listOrgMachines(c *service.Call) error {
	describe := func(m machine) orgListFields { return orgListFields{m.ID, m.Region, m.State, m.UpdatedAt} }
	return listOrg(c, "machine", machinesByApp, describe, func(m machine) object {
		v := object{
			"id": m.ID, "name": m.Name, "app_name": m.App, "state": m.State, "region": m.Region, "version": m.InstanceID,
			"private_ip": m.PrivateIP, "created_at": m.CreatedAt, "updated_at": m.UpdatedAt,
		}
		if !boolParam(c, "summary") {
			v["config"] = object{"image": m.Config.Image, "guest": m.Config.Sent["guest"], "metadata": m.Config.metadata()}
		}
		return v
	})
}

func listOrgVolumes(c *service.Call) error {
	describe := func(v volume) orgListFields { return orgListFields{v.ID, v.Region, v.State, v.UpdatedAt} }
	return listOrg(c, "volume", volumesByApp, describe, func(v volume) volume { return v })
}
