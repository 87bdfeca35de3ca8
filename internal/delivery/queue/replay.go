package queue

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// replayPage is how many deliveries one change, with its audit record, sends again.
const replayPage = 1000

// Replay asks for an endpoint's failed and blocked deliveries to be sent again.
type Replay struct {
	Since     time.Time `json:"since"`              // of their creation
	SignAgain bool      `json:"signAgain,omitzero"` // as in Retry
	DryRun    bool      `json:"dryRun,omitzero"`    // only count
}

// Replayed is what a replay did, or would do.
type Replayed struct {
	Deliveries  int    `json:"deliveries"`
	Blocked     int    `json:"blocked,omitzero"`     // those of them that wait, since their snapshots may not be signed again
	SignedAgain int    `json:"signedAgain,omitzero"` // those of them that are signed in the caller's name
	Warning     string `json:"warning,omitzero"`
}

// replayer is a replay under way.
type replayer struct {
	*Queue
	Replay
	caller              acl.Caller
	project, endpointID string

	done       int
	total      resent // without the deliveries
	routedAway bool   // some are from before the endpoint's tenant changed
}

// Replay gives an endpoint's failed deliveries a fresh set of retries, and looks at its blocked ones again.
// After an error some may have been replayed, and calling it again does the rest.
func (q *Queue) Replay(ctx context.Context, caller acl.Caller, project, id string, request Replay) (Replayed, error) {
	r := &replayer{Queue: q, Replay: request, caller: caller, project: project, endpointID: id}
	err := q.store.CatchUp(ctx)
	// Going by id, a delivery that fails again meanwhile is not met twice.
	for after := firstID(r.Since); after != "" && err == nil; {
		after, err = r.replayAfter(ctx, after)
	}
	return Replayed{Deliveries: r.done, Blocked: r.total.blocked, SignedAgain: r.total.signedAgain, Warning: r.warning()}, err
}

// replayAfter replays one page. It returns where the next one begins, or "" after the last.
func (r *replayer) replayAfter(ctx context.Context, after string) (next string, err error) {
	var page []*Delivery
	err = r.store.Read(ctx, func(tx *store.Tx) error {
		e, err := endpoint.Load(tx, r.caller, r.project, r.endpointID)
		if err == nil {
			page, next, err = r.page(tx, &e, after, "")
		}
		return err
	})
	if err != nil {
		return "", err
	}
	// The ledger is asked before the change, so that no revocation waits for that.
	again := resend{caller: r.caller, signAgain: r.SignAgain}
	again.forecasts, err = r.forecasts(ctx, page)
	if err != nil {
		return "", err
	}
	var sent resent
	if r.DryRun {
		sent, err = store.Get(ctx, r.store, func(tx *store.Tx) (resent, error) { return again.prepare(&store.Change{Tx: tx}, page) })
	} else {
		sent, next, err = r.commit(ctx, again, after)
	}
	if err != nil {
		return "", err
	}
	r.done += len(sent.pending)
	r.total.refused += sent.refused
	r.total.blocked += sent.blocked
	r.total.signedAgain += sent.signedAgain
	r.total.cascaded = cmp.Or(r.total.cascaded, sent.cascaded)
	return next, nil
}

func (r *replayer) commit(ctx context.Context, again resend, after string) (sent resent, next string, err error) {
	_, err = r.Edit(ctx, r.caller, r.project, r.endpointID, func(c *store.Change, e *endpoint.Endpoint) (err error) {
		var page []*Delivery
		page, next, err = r.page(c.Tx, e, after, c.ForUpdate())
		if err != nil {
			return err
		}
		sent, err = again.prepare(c, page)
		if len(sent.pending) == 0 || err != nil {
			return err
		}
		detail := store.Detail{"since": r.Since.UTC().Format(time.RFC3339), "deliveries": strconv.Itoa(len(sent.pending))}
		if sent.signedAgain > 0 {
			detail["signedAgain"] = strconv.Itoa(sent.signedAgain)
		}
		c.Record(r.project, "endpoint.replayed", e.ID, detail)
		return enqueue(c.Tx, c.At, sent.pending)
	})
	return sent, next, err
}

// page returns those of the next failed or blocked deliveries that the caller reaches.
func (r *replayer) page(tx *store.Tx, e *endpoint.Endpoint, after, lock string) (page []*Delivery, next string, err error) {
	if after < e.RoutedAfter && !r.caller.IsTenant() {
		earlier, err := Filter{EndpointID: e.ID, Status: Failed}.newest(tx, r.project, after, e.RoutedAfter+"0", 1)
		if err != nil {
			return nil, "", err
		}
		r.routedAway = len(earlier) > 0
	}
	rows, err := deliveries.Select(tx, `WHERE id IN (
		SELECT id FROM (SELECT id FROM deliveries WHERE endpoint_id = $1 AND status = 'failed' AND id > $2 ORDER BY id LIMIT $3) AS failed
		UNION ALL SELECT id FROM deliveries WHERE project = $4 AND endpoint_id = $1 AND blocked <> '' AND id > $2
	) ORDER BY id LIMIT $3`+lock, e.ID, max(after, e.RoutedAfter), replayPage, r.project)
	if err != nil {
		return nil, "", err
	}
	if len(rows) == replayPage {
		next = rows[replayPage-1].Value.ID
	}
	rows = reachable(r.caller, rows)
	return seal.Good(rows), next, err
}

func (r *replayer) warning() string {
	warnings := []string{r.total.warning()}
	if n := r.total.refused; n > 0 {
		warnings = append(warnings, fmt.Sprintf("Left out: %d whose publisher was revoked with a cascade; only an admin may send those again", n))
	}
	if r.routedAway {
		warnings = append(warnings, "Failed deliveries from before the endpoint's tenantId changed were left out; publish those events again, with new ids")
	}
	return strings.Join(slices.DeleteFunc(warnings, func(w string) bool { return w == "" }), ". ")
}
