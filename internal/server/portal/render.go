package portal

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"mime"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

//go:embed *.html code pages assets
var files embed.FS

// templates holds each page, within the layout. Commands that serve nothing do not pay for parsing them.
var templates = sync.OnceValue(func() map[string]*template.Template {
	layout := template.Must(template.New("layout.html").Funcs(template.FuncMap{
		"list": func(items ...any) []any { return items },
		"join": strings.Join, "has": slices.Contains[[]string],
		"health": health, "place": place, "latest": latest, "number": humanize.Comma, "count": count, "plain": inPlainWords,
		"aboutBlocked": aboutBlocked, "detail": detailOf, "exact": exact, "uncountable": uncountable,
	}).ParseFS(files, "*.html"))
	names, _ := fs.Glob(files, "pages/*.html") // fails only for a malformed pattern
	pages := map[string]*template.Template{}
	for _, name := range names {
		pages[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(layout.Clone()).ParseFS(files, name))
	}
	return pages
})

// data is what one page has to show.
type data map[string]any

// show replies with a page. After an error nothing has been sent.
func (c *call) show(name, title string, d data) error {
	c.forgetUnaskedRisks()
	var page bytes.Buffer
	v := c.view(title, d)
	err := templates()[name].Execute(&page, v)
	if err == nil && len(v.Problems) > 1 {
		// Only the page knows the order of its fields, so it is rendered again with the problems in that order.
		sortByField(v.Problems, page.String())
		page.Reset()
		err = templates()[name].Execute(&page, v)
	}
	if err != nil {
		return err
	}
	c.dropDraft()
	c.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	c.w.WriteHeader(c.status)
	_, _ = c.w.Write(spellBidi(page.Bytes())) // fails only if the browser has gone
	return nil
}

// bidiControls embed, override and isolate. They reorder the text that follows, and can end any isolation that a page gives them.
const bidiControls = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"

// markupOrControl can be this simple because templates escape every "<" and ">" that is not markup.
var markupOrControl = regexp.MustCompile(`<textarea[^>]*>[^<]*|<[^>]*>|[` + bidiControls + `]`)

// spellBidi spells out the controls in a page's text, as commands do. Fields keep theirs, so a form sends back what it was given.
func spellBidi(page []byte) []byte {
	if !slices.ContainsFunc([]rune(bidiControls), func(r rune) bool { return bytes.ContainsRune(page, r) }) {
		return page
	}
	return markupOrControl.ReplaceAllFunc(page, func(found []byte) []byte {
		if found[0] == '<' {
			return found
		}
		control, _ := utf8.DecodeRune(found)
		return fmt.Appendf(nil, `\u%04x`, control)
	})
}

// download replies with a file, which no browser takes for a page.
func (c *call) download(name, contentType string, content []byte) {
	c.w.Header().Set("Content-Type", contentType)
	c.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	_, _ = c.w.Write(content) // fails only if the browser has gone
}

func serveAsset(w http.ResponseWriter, r *http.Request) {
	nameRoute(w, r)
	name := r.PathValue("name")
	content, err := files.ReadFile("assets/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
