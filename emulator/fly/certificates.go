package fly

import (
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// certificate is a request for a certificate. It stays pending, because the
// emulator never checks DNS.
type certificate struct {
	Hostname  string    `json:"hostname"`
	CreatedAt time.Time `json:"created_at"`
}

var certificates = service.NewCollection[certificate]("fly-certificates") // under <app>/<hostname>

var validHostname = regexp.MustCompile(`^(\*\.)?([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)+[a-z0-9]([a-z0-9-]*[a-z0-9])?$`)

func (c certificate) common() object {
	return object{"hostname": c.Hostname, "status": "pending_validation", "configured": false, "acme_requested": true}
}

func (c certificate) summary() object {
	v := c.common()
	v["created_at"], v["updated_at"] = c.CreatedAt, c.CreatedAt
	for _, name := range []string{
		"acme_alpn_configured", "acme_dns_configured", "acme_http_configured",
		"ownership_txt_configured", "has_custom_certificate", "has_fly_certificate",
	} {
		v[name] = false
	}
	return v
}

func (c certificate) detail(s appRequest) object {
	v4, v6 := []string{}, []string{}
	for _, a := range addresses.Prefix(s.tx, s.key("")) {
		switch {
		case a.Egress || a.Network != nil:
		case strings.Contains(a.IP, ":"):
			v6 = append(v6, a.IP)
		default:
			v4 = append(v4, a.IP)
		}
	}
	domain := strings.TrimPrefix(c.Hostname, "*.")
	v := c.common()
	v["certificates"], v["validation_errors"] = []object{}, []object{}
	v["validation"] = object{"dns_configured": false, "alpn_configured": false, "http_configured": false, "ownership_txt_configured": false}
	v["dns_requirements"] = object{
		"a": v4, "aaaa": v6, "cname": s.app.Name + ".fly.dev",
		"acme_challenge": object{"name": "_acme-challenge." + domain, "target": domain + "." + s.app.ID + ".flydns.net"},
		"ownership":      object{"name": "_fly-ownership." + domain, "app_value": "app-" + s.app.ID, "org_value": "org-" + s.app.Org},
	}
	return v
}

func requestCertificate(s appRequest) (object, error) {
	var body struct{ Hostname string }
	if err := s.Decode(&body); err != nil {
		return nil, err
	}
	c := certificate{strings.ToLower(body.Hostname), nowInSeconds(s.tx)}
	if len(c.Hostname) > 253 || !validHostname.MatchString(c.Hostname) {
		return nil, service.Errorf(http.StatusUnprocessableEntity, "invalid hostname %.80q", body.Hostname)
	}
	if _, taken := certificates.Get(s.tx, s.key(c.Hostname)); taken {
		return nil, service.Errorf(http.StatusUnprocessableEntity, "the app already has the hostname %s", c.Hostname)
	}
	certificates.Put(s.tx, s.key(c.Hostname), c)
	return c.detail(s), nil
}

func (s appRequest) certificateKey() string { return s.key(strings.ToLower(s.Param("hostname"))) }

func showCertificate(s appRequest) (object, error) {
	c, ok := certificates.Get(s.tx, s.certificateKey())
	if !ok {
		return nil, notFound("certificate")
	}
	return c.detail(s), nil
}

func listCertificates(s appRequest) (object, error) {
	var all []certificate
	for _, c := range certificates.Prefix(s.tx, s.key("")) {
		if strings.Contains(c.Hostname, s.Query().Get("filter")) {
			all = append(all, c)
		}
	}
	selected, next, err := page(s.Call, paging{defaultLimit: 25, maxLimit: 500}, all, func(c certificate) string { return c.Hostname })
	views := make([]object, len(selected))
	for i, c := range selected {
		views[i] = c.summary()
	}
	return withCursor(object{"certificates": views, "total_count": len(all)}, next), err
}

func deleteCertificate(s appRequest) (noBody, error) {
	if !certificates.Delete(s.tx, s.certificateKey()) {
		return noBody{}, notFound("certificate")
	}
	return noBody{}, nil
}
