package api_test

import (
	"fmt"
	"net/url"
	"testing"

	"github.com/voidkeys/voidkeys/internal/acl"
)

func newEventID(t testing.TB, s *store) string {
	t.Helper()
	sent, err := s.Webhooks.SendTest(t.Context(), acl.Operator, "void", newEndpoint(t, s))
	check(t, err)
	return sent.ID
}

func TestEventIsErasedWhateverItsIDHolds(t *testing.T) {
	t.Parallel()
	s := start(t)
	newEndpoint(t, s.store)
	for _, id := range []string{"urn:news/2027/a?b#c", "a%2Fb", "a/b", "100% für"} {
		event := fmt.Sprintf(`{"id":%q,"type":"a"}`, id)
		s.asAdmin(t, "POST", eventsPath, event).is(202)
		got := decode[struct{ ID string }](t, s.asAdmin(t, "DELETE", eventsPath+"/"+url.PathEscape(id), "").is(200).body)
		equal(t, "the erased event", got.ID, id)
		s.asAdmin(t, "POST", eventsPath, event).refuses(410, acl.EventErased, "erased")
		s.asAdmin(t, "POST", deliveriesPath+"/"+s.deliveries(t, "").Items[0].ID+"/retry", "{}").refuses(410, acl.EventErased, "erased")
	}
}
