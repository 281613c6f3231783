package service

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"io"
	"strings"
	"sync"
)

var (
	//go:embed page/page.html
	pageHTML string
	//go:embed page/page.css
	pageCSS string
	//go:embed page/*.js
	pageScripts embed.FS
)

// pageJS joins the page's scripts into one module. Each uses only those before it while it loads.
func pageJS() string {
	var module strings.Builder
	for _, name := range []string{"dom", "api", "records", "journal", "controls", "timeline", "main"} {
		script, _ := pageScripts.ReadFile("page/" + name + ".js") // it is embedded
		module.Write(script)
	}
	return module.String()
}

// page returns the admin page and its Content-Security-Policy. The script and
// style are inline, so that the page works under any admin prefix. The policy
// allows only those two, and requests to the page's own origin.
var page = sync.OnceValues(func() (document, policy string) {
	// A browser hashes the text after it has turned CRLF into LF.
	unix := strings.NewReplacer("\r\n", "\n")
	css, js := unix.Replace(pageCSS), unix.Replace(pageJS())
	hash := func(text string) string {
		sum := sha256.Sum256([]byte(text))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	return strings.NewReplacer("<!-- page.css -->", "<style>"+css+"</style>", "<!-- page.js -->", `<script type="module">`+js+"</script>").Replace(pageHTML),
		fmt.Sprintf("default-src 'none'; script-src %s; style-src %s; connect-src 'self'; img-src data:; "+
			"base-uri 'none'; form-action 'none'; frame-ancestors 'none'", hash(js), hash(css))
})

func pageRoutes() []Route {
	return []Route{
		{Method: "GET", Path: "/ui", ID: routePage, Summary: "The admin page", Handler: showPage},
		{Method: "GET", Path: "/ui/", ID: routePage, Summary: "The admin page", Handler: showPage},
		{Method: "GET", Path: "/ui/manifest", Summary: "What the page shows for this service", Handler: replyOK(showManifest)},
		{Method: "GET", Path: "/ui/rows", Summary: "The page's table of records", Handler: replyOK(showRows)},
		{Method: "GET", Path: "/ui/record", Summary: "A record, as the page opens it", Handler: replyOK(showDisplayedRecord)},
		{Method: "GET", Path: "/ui/journal", Summary: "The page's table of requests", Handler: replyOK(showJournal)},
		{Method: "GET", Path: "/ui/checkout", Summary: "What a checkout would change", Handler: replyOK(previewCheckout)},
	}
}

func showPage(c *Call) error {
	document, policy := page()
	c.Header().Set("Content-Type", "text/html; charset=utf-8")
	c.Header().Set("Content-Security-Policy", policy)
	_, err := io.WriteString(c, document)
	return err
}

func showManifest(c *Call, _ *Admin) (object, error) {
	return object{"service": c.rt.def.Name, "version": c.rt.def.Version, "actions": append([]Action{}, c.rt.def.Actions...)}, nil
}
