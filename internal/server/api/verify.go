package api

import (
	"cmp"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/server/verifypage"
)

var contentHTML = []string{"text/html; charset=utf-8"}

// getVerifyPage ignores the rest of the query, since mail programs add to a link.
func getVerifyPage(c *call) error {
	project := cmp.Or(c.Request.URL.Query().Get("project"), c.Project)
	if !validID(project) {
		return acl.Refuse(acl.InvalidRequest, "project must be a project's name, as in /verify?project=news")
	}
	info, err := c.Ledger.Info(c.ctx())
	if err != nil {
		return err
	}
	page, policy, err := verifypage.Render(info, project)
	if err != nil {
		return err
	}
	c.header().Set("Content-Security-Policy", policy)
	c.header().Set("X-Content-Type-Options", "nosniff")
	return c.sendUncached(contentHTML, page, nil)
}
