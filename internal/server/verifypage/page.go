// Package verifypage makes the page at /verify, on which someone who does not program checks a snapshot.
//
// The page is one file that loads nothing, so a saved copy works with no network. It judges in the browser, by the
// modules in assets and the Node library's own rules. Its policy lets only that script run.
package verifypage

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"slices"
	"sync"

	"github.com/voidkeys/voidkeys/internal/ledger"
)

//go:embed assets/*.js assets/page.css assets/page.html
var assets embed.FS

// parts are the same for every request.
type parts struct {
	layout *template.Template
	Script template.JS
	Style  template.CSS
	Policy string
}

var loadParts = sync.OnceValues(func() (parts, error) {
	script, err := inline(folder + "assets/page.js")
	if err != nil {
		return parts{}, err
	}
	style, err := read(folder + "assets/page.css")
	if err != nil {
		return parts{}, err
	}
	layout, err := template.ParseFS(assets, "assets/page.html")
	// The page also has the policy in a meta element, so that it holds for a saved copy.
	policy := fmt.Sprintf("default-src 'none'; script-src %s; style-src %s; img-src data:; connect-src 'self'; "+
		"base-uri 'none'; form-action 'none'", hashSource(script), hashSource(style))
	return parts{layout, template.JS(script), template.CSS(style), policy}, err //nolint:gosec // both are embedded files
})

func hashSource(text string) string {
	digest := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) + "'"
}

// Render returns the page and its Content-Security-Policy. The project only fills a field, and need not exist,
// so the page tells a stranger nothing about projects.
func Render(info ledger.Info, project string) (page []byte, policy string, err error) {
	p, err := loadParts()
	if err != nil {
		return nil, "", err
	}
	key, handovers := earliestKey(info)
	var out bytes.Buffer
	err = p.layout.Execute(&out, struct {
		parts
		Project, LedgerKey string
		Handovers          []string
	}{p, project, key, handovers})
	return out.Bytes(), p.Policy + "; frame-ancestors 'none'", err
}

// earliestKey returns the first key from which handovers lead to the present one, so that older evidence verifies too.
// A key that made no handover may have been stolen, so neither it nor any before it is trusted.
func earliestKey(info ledger.Info) (key string, handovers []string) {
	key = info.Key
	for _, earlier := range slices.Backward(info.Previous) {
		if earlier.Handover == "" {
			break
		}
		key = earlier.Key
		handovers = append(handovers, earlier.Handover)
	}
	return key, handovers
}
