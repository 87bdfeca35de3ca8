package queue

import (
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/delivery/event"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// Status is where a delivery stands.
type Status string

// The statuses of a delivery.
const (
	Pending   Status = "pending"
	Delivered Status = "delivered"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
)

// Statuses lists every status.
func Statuses() []Status { return []Status{Pending, Delivered, Failed, Cancelled} }

// keptAttempts bounds a delivery that is replayed again and again.
const keptAttempts = 30

// Delivery is one event's way to one endpoint.
type Delivery struct {
	ID         string    `json:"id"`
	EndpointID string    `json:"endpointId"`
	TenantID   string    `json:"tenantId,omitzero"` // whose endpoint it was made for
	EventID    string    `json:"eventId"`
	EventType  string    `json:"eventType"`
	Status     Status    `json:"status"`
	Reason     string    `json:"reason,omitzero"`   // why it failed or was cancelled, or that it is a repeat
	Blocked    string    `json:"blocked,omitzero"`  // why it is pending and yet not sent: its snapshot may not be signed again
	Erased     bool      `json:"erased,omitzero"`   // its event was erased, and the replies with it
	WaitsFor   string    `json:"waitsFor,omitzero"` // the first pending delivery of its order key, if that is another; not part of the row
	Attempts   []Attempt `json:"attempts"`          // oldest first
	CreatedAt  time.Time `json:"createdAt"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	// NextAttemptAt comes from the outbox. It is zero during an attempt, and while the endpoint is paused.
	NextAttemptAt time.Time `json:"nextAttemptAt,omitzero"`
	Attempting    bool      `json:"attempting,omitzero"` // the retry that returned it found an attempt under way, and added none
	Warning       string    `json:"warning,omitzero"`    // about the retry that returned it

	// What Retry would meet. Only Get fills these in.
	UnderWay bool   `json:"-"` // an attempt has begun
	NoRetry  string `json:"-"` // why the caller would be refused

	project, eventRef string
	size              int64
	attempts          string // Attempts, as the row holds them
	replies           []byte // their excerpts and errors, encrypted
	failures          int64  // since it was queued
	once              bool   // it was queued for a single attempt
	queuedAt          time.Time
	position          `json:"-"` // only while it is pending for an ordered endpoint

	publisher  string // of its event, whoever queued it last
	releasedBy string // the admin who sent it again although its publisher was revoked with a cascade
	// signAs is the admin who had its snapshot signed again. That holds for the one signature that it replaces.
	signAs, replaces string
}

// Size is about the size of the body.
func (d Delivery) Size() int64 { return d.size }

// Attempt is one request, and what came of it.
type Attempt struct {
	Number     int       `json:"number"`
	At         time.Time `json:"at"`
	DurationMS int64     `json:"durationMs"`
	StatusCode int       `json:"statusCode,omitzero"`
	Excerpt    string    `json:"excerpt,omitzero"` // the start of the reply
	Error      string    `json:"error,omitzero"`   // why there was no reply

	// What was sent. An attempt by release 0.1 has none of these.
	URL         string            `json:"url,omitzero"`
	Timestamp   int64             `json:"timestamp,omitzero"` // as signed, in Unix seconds
	KeyID       string            `json:"keyId,omitzero"`
	Headers     map[string]string `json:"headers,omitempty"` // those of its format, which hold no secret
	variant     event.Variant
	forOperator bool // the delivery is a tenant's, but the endpoint had become the operator's
}

// storedAttempt is an attempt as a delivery's row holds it, with what it takes to write its body again.
type storedAttempt struct {
	Attempt
	Variant     event.Variant `json:"variant,omitzero"`
	ForOperator bool          `json:"forOperator,omitzero"`
}

// OK reports whether the endpoint accepted the delivery.
func (a Attempt) OK() bool { return a.StatusCode >= 200 && a.StatusCode < 300 }

var deliveries = seal.NewTable("deliveries", 1, func(d *Delivery) []seal.Column {
	return []seal.Column{
		seal.Col("id", &d.ID), seal.Col("project", &d.project), seal.Col("endpoint_id", &d.EndpointID),
		seal.Col("event_ref", &d.eventRef), seal.Col("event_id", &d.EventID), seal.Col("event_type", &d.EventType), seal.Col("size", &d.size),
		seal.Col("status", (*string)(&d.Status)), seal.Col("reason", &d.Reason), seal.Col("failures", &d.failures), seal.Col("once", &d.once),
		seal.Col("attempts", &d.attempts), seal.Col("finished_at", db.Time(&d.FinishedAt)), seal.Col("created_at", db.Time(&d.CreatedAt)),
		seal.Col("queued_at", db.Time(&d.queuedAt)), seal.Col("queued_by", &d.publisher),
		seal.Added("released_by", &d.releasedBy), seal.Added("blocked", &d.Blocked), seal.Added("sign_as", &d.signAs), seal.Added("replaces", &d.replaces),
		seal.Added("erased", &d.Erased), seal.Added("replies", &d.replies),
		seal.Added("order_key", &d.orderKey), seal.Added("sequence", &d.sequence), seal.Added("tenant_id", &d.TenantID),
	}
})

// loadDeliveries returns the rows with the ids, by id.
func loadDeliveries(tx *store.Tx, ids []string) (map[string]*seal.Row[Delivery], error) {
	in, args := tx.In(ids)
	rows := make([]seal.Row[Delivery], 0, len(ids))
	deliveries.Ask(tx, &rows, `WHERE id `+in, args...)
	err := tx.Flush()
	byID := make(map[string]*seal.Row[Delivery], len(rows))
	for i := range rows {
		byID[rows[i].Value.ID] = &rows[i]
	}
	return byID, err
}

// readAttempts fills in Attempts, without the replies. The row holds them as text, so that its MAC never depends on how
// a later release would write the same JSON.
func (d *Delivery) readAttempts() error {
	if d.attempts == "" {
		return nil
	}
	var stored []storedAttempt
	err := json.Unmarshal([]byte(d.attempts), &stored)
	d.Attempts = make([]Attempt, len(stored))
	for i, a := range stored {
		a.variant, a.forOperator = a.Variant, a.ForOperator
		d.Attempts[i] = a.Attempt
	}
	return err
}

// firstRefused returns the time of the first attempt before the last that had a reply, or zero.
func (d *Delivery) firstRefused() time.Time {
	for _, a := range d.Attempts[:len(d.Attempts)-1] {
		if a.StatusCode != 0 && !a.OK() {
			return a.At
		}
	}
	return time.Time{}
}

// add numbers and appends an attempt, and reports false if it is there already: a commit that
// reported failure may have happened, and then the attempt still has the number that it got.
func (d *Delivery) add(key *seal.Key, a *Attempt) (added bool, err error) {
	if err := d.readWithReplies(key); err != nil || slices.ContainsFunc(d.Attempts, func(b Attempt) bool { return a.Number == b.Number && a.At.Equal(b.At) }) {
		return false, err
	}
	a.Number = 1
	if len(d.Attempts) > 0 {
		a.Number += d.Attempts[len(d.Attempts)-1].Number
	}
	d.Attempts = append(d.Attempts[max(0, len(d.Attempts)+1-keptAttempts):], *a)
	return true, d.writeAttempts(key)
}

// sendingAgain is the reason of a pending delivery that has arrived before. Whatever comes of it, it ends as delivered.
const sendingAgain = "it was delivered before, and is being sent again"

// requeue makes a finished delivery pending again.
func (d *Delivery) requeue(now time.Time, once bool) {
	d.Reason = ""
	if d.Status == Delivered {
		d.Reason = sendingAgain
	}
	d.Status, d.FinishedAt = Pending, time.Time{}
	d.failures, d.once, d.queuedAt = 0, once, now
	d.releasedBy, d.signAs, d.replaces = "", "", ""
}
