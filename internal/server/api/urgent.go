package api

import (
	"regexp"
	"strings"
)

// UrgentRequests matches the start of an HTTP/1.1 request for an operation that revokes.
func UrgentRequests() *regexp.Regexp {
	var lines []string
	for _, r := range routes() {
		if r.Urgent {
			lines = append(lines, r.Method+" "+echoParam.ReplaceAllString(r.path, `[^/ ]+`))
		}
	}
	return regexp.MustCompile(`^(` + strings.Join(lines, "|") + `)[ ?]`)
}
