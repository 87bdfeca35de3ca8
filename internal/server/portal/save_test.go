package portal_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"

	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

var (
	pagesSaved = new(atomic.Int64)
	pageTitle  = regexp.MustCompile(`<title>([^<·]*)`)
	notInNames = regexp.MustCompile(`[^A-Za-z0-9]+`)
)

// save keeps a page in the folder that VOIDKEYS_TEST_PAGES names, so that a person can look at every state that is tested.
func (r reply) save() reply {
	folder, title := os.Getenv("VOIDKEYS_TEST_PAGES"), pageTitle.FindStringSubmatch(r.Body.String())
	if folder == "" || title == nil {
		return r
	}
	name := fmt.Sprintf("%.80s %04d %.30s", strings.TrimPrefix(r.to.t.Name(), "Test"), pagesSaved.Add(1), strings.TrimSpace(title[1]))
	Must(0, os.MkdirAll(folder, 0o700))
	Must(0, os.WriteFile(filepath.Join(folder, notInNames.ReplaceAllString(name, "-")+".html"), r.Body.Bytes(), 0o600))
	return r
}
