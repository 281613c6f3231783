package fly_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
	"github.com/zukhruf-testing/zukhruf/emulator/service/servicetest"
)

// The contract is the names and types of the fields that Fly's OpenAPI document,
// reference pages and Go client give each reply. A field that they lack is an error here.

// fields maps a name to a JSON type's name, to nested fields, or to an array.
type (
	fields map[string]any
	array  struct{ of any }
)

func with(base fields, kind string, names string) fields {
	merged := fields{}
	for name, shape := range base {
		merged[name] = shape
	}
	for name := range strings.FieldsSeq(names) {
		merged[name] = kind
	}
	return merged
}

func object(texts, numbers, booleans string, nested fields) fields {
	return with(with(with(nested, "string", texts), "number", numbers), "boolean", booleans)
}

var (
	okShape      = object("", "", "ok", nil)
	appShape     = object("id name network status app_role", "internal_numeric_id machine_count volume_count", "", fields{"organization": object("name slug", "", "", nil)})
	eventShape   = object("id type status source", "timestamp", "", fields{"request": fields{"exit_event": object("exited_at", "exit_code", "requested_stop", nil)}})
	leaseData    = object("nonce owner description version", "expires_at", "", nil)
	leaseShape   = object("status", "", "", fields{"data": leaseData})
	machineShape = object("id name state region instance_id version private_ip created_at updated_at host_status nonce", "", "cordoned", fields{
		"config": "object", "image_ref": object("registry repository tag digest", "", "", nil),
		"events": array{eventShape}, "lease": object("owner description", "expires_at", "", nil),
	})
	volumeShape = object("id name state region zone fstype host_status created_at", "size_gb snapshot_retention",
		"encrypted auto_backup_enabled", fields{"attached_machine_id": "string or null"})
	secretShape      = object("name digest value created_at updated_at", "", "", nil)
	addressShape     = object("ip region service_name created_at", "", "shared egress", fields{"network": object("name org_slug", "", "", nil)})
	certificateShape = object("hostname status", "", "configured acme_requested", fields{
		"certificates": array{"object"}, "validation_errors": array{"object"},
		"validation": object("", "", "dns_configured alpn_configured http_configured ownership_txt_configured", nil),
		"dns_requirements": object("cname", "", "", fields{
			"a": array{"string"}, "aaaa": array{"string"},
			"acme_challenge": object("name target", "", "", nil), "ownership": object("name app_value org_value", "", "", nil),
		}),
	})
	errorShape = object("error status code message", "", "", fields{"data": object("owner description", "expires_at", "", nil)})
)

// contract gives each operation's status on success, and its body's shape.
var contract = map[string]struct {
	status int
	shape  any
}{
	"Apps_list":   {200, object("next_cursor", "total_apps", "", fields{"apps": array{appShape}})},
	"Apps_create": {201, with(appShape, "number", "created_at")},
	"Apps_show":   {200, appShape},
	"Apps_delete": {202, nil},

	"Machines_list":          {200, array{machineShape}},
	"Machines_create":        {200, machineShape},
	"Machines_show":          {200, machineShape},
	"Machines_update":        {200, machineShape},
	"Machines_delete":        {200, okShape},
	"Machines_start":         {200, object("previous_state new_host", "", "migrated", nil)},
	"Machines_stop":          {200, okShape},
	"Machines_restart":       {200, okShape},
	"Machines_suspend":       {200, okShape},
	"Machines_cordon":        {200, okShape},
	"Machines_uncordon":      {200, okShape},
	"Machines_signal":        {200, okShape},
	"Machines_wait":          {200, okShape},
	"Machines_list_versions": {200, array{object("version", "", "", fields{"user_config": "object"})}},
	"Machines_list_events":   {200, array{eventShape}},

	"Machines_show_metadata":    {200, "object"},
	"Machines_update_metadata":  {204, nil},
	"Machines_get_metadata_key": {200, object("value", "", "", nil)},
	"Machines_upsert_metadata":  {204, nil},
	"Machines_delete_metadata":  {204, nil},
	"Machines_show_lease":       {200, leaseShape},
	"Machines_create_lease":     {200, leaseShape},
	"Machines_release_lease":    {200, object("status", "", "", fields{"data": okShape})},

	"Volumes_list":      {200, array{volumeShape}},
	"Volumes_create":    {200, volumeShape},
	"Volumes_get_by_id": {200, volumeShape},
	"Volumes_update":    {200, volumeShape},
	"Volumes_extend":    {200, object("", "", "needs_restart", fields{"volume": volumeShape})},
	"Volume_delete":     {200, volumeShape},

	"Secrets_list":   {200, fields{"secrets": array{secretShape}}},
	"Secrets_update": {200, fields{"secrets": array{secretShape}, "version": "number"}},
	"Secret_get":     {200, secretShape},
	"Secret_create":  {200, with(secretShape, "number", "version")},
	"Secret_delete":  {200, fields{"version": "number"}},

	"App_IPAssignments_list":   {200, fields{"ips": array{addressShape}}},
	"App_IPAssignments_create": {200, addressShape},
	"App_IPAssignments_delete": {200, fields{}},

	"App_Certificates_list": {200, object("next_cursor", "total_count", "", fields{"certificates": array{object("hostname status created_at updated_at", "",
		"configured acme_requested acme_alpn_configured acme_dns_configured acme_http_configured ownership_txt_configured "+
			"has_custom_certificate has_fly_certificate", nil)}})},
	"App_Certificates_create":      {200, certificateShape},
	"App_Certificates_acme_create": {201, certificateShape},
	"App_Certificates_show":        {200, certificateShape},
	"App_Certificates_delete":      {200, fields{}},

	"Platform_regions_get": {200, object("nearest", "", "", fields{"regions": array{object("code name", "latitude longitude", "", nil)}})},
	"Machines_org_list": {200, object("last_machine_id last_updated_at next_cursor", "", "", fields{"machines": array{
		object("id name app_name state region version private_ip created_at updated_at", "", "",
			fields{"config": object("image", "", "", fields{"guest": "object", "metadata": "object"})})}})},
	"Volumes_org_list": {200, object("last_volume_id last_updated_at next_cursor", "", "",
		fields{"volumes": array{with(volumeShape, "string", "app_name updated_at")}})},
}

func checkContract(operation string, reply servicetest.Reply) error {
	want, known := contract[operation]
	switch {
	case !known:
		return nil
	case reply.Status == http.StatusInternalServerError:
		return fmt.Errorf("the emulator failed: %v", reply)
	case reply.Status >= 400:
		want.shape = errorShape
	case reply.Status != want.status:
		return fmt.Errorf("got %v, want status %d", reply, want.status)
	case want.shape == nil && reply.Body == "":
		return nil
	}
	var body any
	if err := json.Unmarshal([]byte(reply.Body), &body); err != nil {
		return err
	}
	return checkShape("body", body, want.shape)
}

func checkShape(path string, value, shape any) error {
	kind := map[string]string{
		"string": "string", "float64": "number", "bool": "boolean", "<nil>": "null",
		"map[string]interface {}": "object", "[]interface {}": "array",
	}[fmt.Sprintf("%T", value)]
	switch shape := shape.(type) {
	case string:
		if slices.Contains(strings.Split(shape, " or "), kind) {
			return nil
		}
	case array:
		if items, ok := value.([]any); ok {
			for _, item := range items {
				if err := checkShape(path+"[]", item, shape.of); err != nil {
					return err
				}
			}
			return nil
		}
	case fields:
		if members, ok := value.(map[string]any); ok {
			for name, member := range members {
				if err := checkShape(path+"."+name, member, shape[name]); err != nil {
					return err
				}
			}
			return nil
		}
	}
	return fmt.Errorf("%s is a %s, and the contract has %v", path, kind, shape)
}

var parameter = regexp.MustCompile(`\{[^}]+\}`)

// operationOf finds a request's operation without the emulator's router.
func operationOf(routes []service.Route, method, path string) string {
	for _, route := range routes {
		if route.Method == method && regexp.MustCompile("^"+parameter.ReplaceAllString(route.Path, "[^/]+")+"$").MatchString(path) {
			return route.ID
		}
	}
	return ""
}

func TestEveryModelledOperationHasAContract(t *testing.T) {
	c := newClient(t)
	for _, route := range c.server.Routes() {
		if _, known := contract[route.ID]; known != (route.Handler != nil) {
			t.Errorf("%s: in the contract is %t, and modelled is %t", route.ID, known, route.Handler != nil)
		}
	}
}

func TestTheContractRefusesWrongReplies(t *testing.T) {
	t.Parallel()
	for _, reply := range []servicetest.Reply{
		{Status: 200, Body: `{"id":1}`}, {Status: 200, Body: `{"instanceId":"x"}`}, {Status: 201, Body: `{}`},
		{Status: 200, Body: `{"events":null}`}, {Status: 404, Body: `{"error":"x","status":404}`},
	} {
		if checkContract("Machines_show", reply) == nil {
			t.Errorf("%v passed", reply)
		}
	}
}
