package verifypage

import (
	"html"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/ledger"
)

func TestPageTrustsNoKeyFromBeforeABreakInTheHandovers(t *testing.T) {
	t.Parallel()
	key, handovers := earliestKey(ledger.Info{
		Identity: ledger.Identity{Key: "present"},
		Previous: []ledger.Identity{{Key: "first", Handover: "to stolen"}, {Key: "stolen"}, {Key: "rebuilt", Handover: "to present"}},
	})
	if key != "rebuilt" || len(handovers) != 1 {
		t.Errorf("the page trusts %q, with the handovers %q", key, handovers)
	}
}

func TestSavedPageKeepsThePolicyAndOthersTextStaysText(t *testing.T) {
	t.Parallel()
	const markup = `"></textarea></script><img>`
	page, policy, err := Render(ledger.Info{Previous: []ledger.Identity{{Key: markup, Handover: markup}}}, markup)
	if err != nil {
		t.Fatal(err)
	}
	if strings.Contains(string(page), "<img>") {
		t.Error("the page has markup that it was given")
	}
	inPage, _, _ := strings.Cut(policy, "; frame-ancestors")
	if !strings.HasPrefix(inPage, "default-src 'none'; script-src 'sha256-") || !strings.Contains(html.UnescapeString(string(page)), inPage) {
		t.Errorf("the policy is not strict, or is not in the page: %s", policy)
	}
}
