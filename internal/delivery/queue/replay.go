package queue

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/store"
)

const (
	// replayPage is how many deliveries or events one change, with its audit record, goes through.
	replayPage = 500
	// replayTime is when a request stops taking on pages, well before any limit on its time.
	replayTime = 30 * time.Second
)

// Kind is one of the things that a replay can include.
type Kind string

// The kinds.
const (
	FailedKind    Kind = "failed" // and blocked
	DeliveredKind Kind = "delivered"
	MissedKind    Kind = "missed" // retained events that match the endpoint, and have no delivery to it
)

// Replay asks for things to be sent to an endpoint.
type Replay struct {
	Since     time.Time `json:"since"`              // of the deliveries' creation or, with MissedKind, of the events'
	Include   []Kind    `json:"include,omitempty"`  // FailedKind if empty
	SignAgain bool      `json:"signAgain,omitzero"` // as in Retry
	DryRun    bool      `json:"dryRun,omitzero"`    // only count
	Cursor    string    `json:"cursor,omitzero"`    // from Replayed

	// Within, if set, takes the place of replayTime.
	Within time.Duration `json:"-"`
}

func (r *Replay) includes(kind Kind) bool {
	return slices.Contains(r.Include, kind) || (len(r.Include) == 0 && kind == FailedKind)
}

func (r *Replay) kinds() string {
	var names []string
	for _, kind := range []Kind{FailedKind, DeliveredKind, MissedKind} {
		if r.includes(kind) {
			names = append(names, string(kind))
		}
	}
	return strings.Join(names, ",")
}

// replayer is a replay under way.
type replayer struct {
	*Queue
	Replay
	caller              acl.Caller
	project, endpointID string

	// began bounds the replay. What was queued later, by anyone, is left alone, so a cursor that is used twice sends nothing twice.
	began time.Time
	after string // the id of the last delivery that was looked at or, with MissedKind, the ref of the last event
}

// Replay queues deliveries for an endpoint, each with a fresh set of retries. After an error some may have been queued.
func (q *Queue) Replay(ctx context.Context, caller acl.Caller, project, id string, request Replay) (total Replayed, err error) {
	for _, kind := range request.Include {
		if kind != FailedKind && kind != DeliveredKind && kind != MissedKind {
			return total, acl.Invalid("include", "include cannot have %.40q; use failed, delivered or missed", kind)
		}
	}
	r := &replayer{Queue: q, Replay: request, caller: caller, project: project, endpointID: id, began: q.now(), after: firstID(request.Since)}
	if err := cmp.Or(r.readCursor(), q.store.CatchUp(ctx)); err != nil {
		return total, err
	}
	// The other kinds need none: what has been sent is neither failed nor missed.
	if r.DryRun && r.Cursor == "" && r.includes(DeliveredKind) {
		total.Start = r.cursor()
	}
	end := time.Now().Add(cmp.Or(request.Within, replayTime))
	for r.after != "" && total.Next == "" {
		part, err := r.replayPage(ctx)
		if err != nil {
			return total, err
		}
		if r.after != "" && time.Now().After(end) {
			part.Next = r.cursor()
		}
		total.Add(part)
	}
	if total.Next != "" {
		return total, nil
	}
	return total, r.releaseGathered(ctx)
}

// cursor is encrypted, since it may name another tenant's event.
func (r *replayer) cursor() string {
	plain := r.began.Format(time.RFC3339Nano) + " " + r.after
	return base64.RawURLEncoding.EncodeToString(r.store.Key().Encrypt([]byte(plain), r.cursorOwner()))
}

func (r *replayer) cursorOwner() string { return "replay of " + r.kinds() + " to " + r.endpointID }

func (r *replayer) readCursor() error {
	if r.Cursor == "" {
		return nil
	}
	encrypted, _ := base64.RawURLEncoding.DecodeString(r.Cursor) // what is not base64 does not decrypt either
	plain, ok := r.store.Key().TryDecrypt(encrypted, r.cursorOwner())
	if !ok {
		return acl.Invalid("cursor", "the cursor is not from a replay with this endpoint and include; give it as it came, or leave it out")
	}
	began, after, _ := strings.Cut(string(plain), " ")
	r.after = after
	return r.began.UnmarshalText([]byte(began))
}

// replayPage replays the next page, and moves on. After the last, after is "".
func (r *replayer) replayPage(ctx context.Context) (Replayed, error) {
	page, err := store.Get(ctx, r.store, func(tx *store.Tx) (*selection, error) {
		e, err := endpoint.Load(tx, r.caller, r.project, r.endpointID)
		if err != nil {
			return nil, err
		}
		return r.choose(tx, &e, "")
	})
	if err != nil {
		return Replayed{}, err
	}
	// The ledger is asked before the change, so that no revocation waits for that.
	again := resend{caller: r.caller, signAgain: r.SignAgain}
	again.forecasts, err = r.forecasts(ctx, page.chosen)
	if err != nil {
		return Replayed{}, err
	}
	var sent resent
	switch {
	case len(page.chosen) == 0:
	case r.DryRun:
		sent, err = store.Get(ctx, r.store, func(tx *store.Tx) (resent, error) { return again.prepare(&store.Change{Tx: tx}, page.chosen) })
	default:
		page, sent, err = r.commit(ctx, again, page.missed())
	}
	if err != nil {
		return Replayed{}, err
	}
	r.after = page.next
	page.leftOut.RevokedPublisher, page.leftOut.VoidSignature = sent.refused, sent.void
	return Replayed{
		Deliveries: len(sent.pending), Delivered: sent.delivered, Missed: sent.missed, Blocked: sent.blocked, SignedAgain: sent.signedAgain,
		LeftOut: page.leftOut, RevokedPublisher: sent.cascaded,
	}, nil
}

// commit chooses the page again, now that nothing can change it, and queues it.
func (r *replayer) commit(ctx context.Context, again resend, newRows int) (page *selection, sent resent, err error) {
	if newRows > 0 {
		if err := r.store.TakeRoom(r.caller, int64(newRows*rowSize)); err != nil {
			return nil, sent, err
		}
	}
	_, err = r.Edit(ctx, r.caller, r.project, r.endpointID, func(c *store.Change, e *endpoint.Endpoint) (err error) {
		page, err = r.choose(c.Tx, e, c.ForUpdate())
		if err != nil {
			return err
		}
		sent, err = again.prepare(c, page.chosen)
		if len(sent.pending) == 0 || err != nil {
			return err
		}
		if e.Ordered { // or else the dispatcher would have to, and send nothing meanwhile
			if err := givePositions(c.Tx, sent.pending); err != nil {
				return err
			}
		}
		detail := store.Detail{"since": r.Since.UTC().Format(time.RFC3339), "include": r.kinds(), "deliveries": strconv.Itoa(len(sent.pending))}
		if sent.signedAgain > 0 {
			detail["signedAgain"] = strconv.Itoa(sent.signedAgain)
		}
		c.Record(r.project, "endpoint.replayed", e.ID, detail)
		return enqueue(c.Tx, r.dueTimeOf(page, e), sent.pending)
	})
	return page, sent, err
}
