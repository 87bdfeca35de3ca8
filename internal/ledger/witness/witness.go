// Package witness has third parties cosign the ledger's checkpoints, by c2sp.org/tlog-witness.
//
// A witness is not trusted. Each has a goroutine of its own, which holds no lock and no transaction while it
// waits, so one that hangs, lies or refuses can only raise its own alarm.
package witness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/voidkeys/voidkeys/internal/host/egress"
	"github.com/voidkeys/voidkeys/internal/host/wait"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/ledger/proof"
	"github.com/voidkeys/voidkeys/internal/store"
)

const (
	lookEvery  = time.Second
	thinEvery  = time.Hour
	askTimeout = 10 * time.Second
	maxReply   = 64 << 10
	// maxLead is how far ahead of ours a witness's clock may be.
	maxLead = time.Hour
)

var errFailedEarlier = errors.New("it failed when it was last asked; search the servers' logs for \"does not cosign\"")

// Spec names a witness.
type Spec struct {
	Key proof.Witness
	URL *url.URL // the prefix of its routes
}

// UnmarshalText reads a verifier key and a URL, with a space between them.
func (s *Spec) UnmarshalText(text []byte) (err error) {
	fields := strings.Fields(string(text))
	if len(fields) != 2 {
		return errors.New(`give a witness's key and its URL as one argument, as in "NAME+ID+BASE64 https://witness.example.com"`)
	}
	s.Key, err = proof.ParseWitness(fields[0])
	if err != nil {
		return err
	}
	s.URL, err = url.Parse(fields[1])
	if err != nil || s.URL.Host == "" || (s.URL.Scheme != "https" && s.URL.Scheme != "http") {
		return fmt.Errorf("the URL of the witness %.80q must begin with https:// or http://", s.Key.Name())
	}
	return nil
}

// CheckNames refuses two witnesses of one name, which a request for a receipt could not tell apart.
func CheckNames(specs []Spec) error {
	for i, s := range specs {
		if slices.ContainsFunc(specs[:i], func(other Spec) bool { return other.Key.Name() == s.Key.Name() }) {
			return fmt.Errorf("--witness names %.80q twice; give each witness once", s.Key.Name())
		}
	}
	return nil
}

// Config is what a Witness needs.
type Config struct {
	Spec     Spec
	Interval time.Duration // the least time between requests, over all replicas
	Store    *store.Store
	Ledger   *ledger.Ledger
	// Landmarks returns what thinning must respect, or false if that is not known.
	Landmarks func() (ledger.Landmarks, bool)
}

// Witness is one server's dealings with one witness.
type Witness struct {
	Config
	client *http.Client

	failure  atomic.Pointer[error]
	cosigned atomic.Int64

	// These belong to the goroutine that asks.
	turn      turn   // as this replica last saw it
	claimed   *int64 // the size that the witness said it has, if it has cosigned nothing since
	thinned   int64  // the size up to which old cosignatures have been thinned
	thinnedAt time.Time
}

// New returns a witness that has yet to be asked.
func New(c Config) *Witness {
	client := &http.Client{Timeout: askTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return &Witness{Config: c, client: client}
}

// Name is the name in the witness's key.
func (w *Witness) Name() string { return w.Spec.Key.Name() }

// Failing reports whether the witness was asked, and has cosigned nothing since.
func (w *Witness) Failing() bool { return w.LastError() != nil }

// LastError returns why the witness is failing, or nil.
func (w *Witness) LastError() error {
	if failure := w.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Cosigned is the size of the latest tree that the witness is known to have cosigned.
func (w *Witness) Cosigned() int64 { return w.cosigned.Load() }

// Run asks for a cosignature whenever the ledger has grown, until ctx ends.
func (w *Witness) Run(ctx context.Context) {
	for delay := time.Duration(0); wait.For(ctx, delay); delay = lookEvery {
		w.Step(ctx)
	}
}

// Step asks once, unless there is nothing new or it is not this replica's turn.
func (w *Witness) Step(ctx context.Context) {
	if !w.turn.due(w.Store.Now()) || (w.Cosigned() > 0 && w.Cosigned() == w.Ledger.Size()) {
		return
	}
	last, size, err := w.Ledger.LastCosigned(ctx, w.Name())
	if err != nil {
		return // the database and the ledger have alarms of their own
	}
	if last.Size > w.Cosigned() {
		w.succeeded(last.Size)
	}
	if last.Size == size {
		return
	}
	taken, err := w.takeTurn(ctx)
	if !taken {
		if err == nil && w.turn.failures > 0 {
			w.failure.CompareAndSwap(nil, &errFailedEarlier) // the replica that asked may be gone
		}
		return
	}
	old := last.Size
	if w.claimed != nil {
		old = *w.claimed
	}
	growth, err := w.Ledger.GrowthSince(ctx, old)
	if err != nil {
		return
	}
	rest, err := w.ask(ctx, old, growth)
	if ctx.Err() != nil {
		return
	}
	w.endTurn(ctx, err != nil, rest)
	if err == nil {
		w.thin(ctx)
	} else if w.failure.Swap(&err) == nil {
		w.Store.Log().Error("a witness does not cosign", "witness", w.Name(), "error", err, "nextTry", w.turn.nextAt)
	}
}

// thin removes the cosignatures that have grown old. It does so only now and then, since the landmarks come from every key.
func (w *Witness) thin(ctx context.Context) {
	now := w.Store.Now()
	if now.Sub(w.thinnedAt).Abs() < thinEvery {
		return
	}
	w.thinnedAt = now
	landmarks, known := w.Landmarks()
	if !known {
		return
	}
	for {
		reached, err := w.Ledger.ThinCosigned(ctx, w.Name(), w.thinned, landmarks)
		if err != nil || reached == w.thinned {
			return
		}
		w.thinned = reached
	}
}

func (w *Witness) succeeded(size int64) {
	w.claimed = nil
	w.cosigned.Store(size)
	if w.failure.Swap(nil) != nil {
		w.Store.Log().Info("a witness cosigns again", "witness", w.Name())
	}
}

// ask also returns the rest that the witness asks for, if any.
func (w *Witness) ask(ctx context.Context, old int64, growth ledger.Growth) (rest time.Duration, err error) {
	resp, err := w.post(ctx, old, growth)
	if err != nil {
		return 0, err
	}
	defer func() { _ = resp.Body.Close() }()
	reply, err := io.ReadAll(io.LimitReader(resp.Body, maxReply))
	if err == nil {
		err = w.heed(ctx, old, growth, resp.StatusCode, reply)
	}
	return egress.RetryAfter(resp.Header), err
}

func (w *Witness) heed(ctx context.Context, old int64, growth ledger.Growth, status int, reply []byte) error {
	switch status {
	case http.StatusOK:
		return w.keep(ctx, growth, reply)
	case http.StatusConflict:
		return w.conflict(ctx, old, reply)
	case http.StatusForbidden, http.StatusNotFound:
		return fmt.Errorf(`it answered %d; check its URL, and give its operator the name and short key that "voidkeys ledger show" prints`, status)
	case http.StatusUnprocessableEntity:
		return errors.New("it answered 422, which says that it has cosigned a tree that this ledger does not extend")
	}
	return fmt.Errorf("it answered %d", status)
}

func (w *Witness) post(ctx context.Context, old int64, growth ledger.Growth) (*http.Response, error) {
	body := fmt.Appendf(nil, "old %d\n", old)
	for _, hash := range growth.Proof {
		body = fmt.Appendf(body, "%s\n", hash)
	}
	body = fmt.Appendf(body, "\n%s", growth.Checkpoint)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, w.Spec.URL.JoinPath("add-checkpoint").String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	resp, err := w.client.Do(req)
	if err != nil {
		return nil, errors.Unwrap(err) // without the URL, which may hold a secret
	}
	return resp, nil
}

// keep saves the one line of a reply that has been verified.
func (w *Witness) keep(ctx context.Context, growth ledger.Growth, reply []byte) error {
	// A note's text ends at its last blank line, so with another one the witness would choose what it has cosigned.
	signed := slices.Concat(growth.Checkpoint, reply)
	if bytes.Count(signed, []byte("\n\n")) != 1 {
		return errors.New("its reply has a blank line, and may hold only signature lines")
	}
	found, err := w.Spec.Key.Find(signed)
	if err != nil {
		return err
	}
	now := w.Store.Now()
	if found.At.After(now.Add(maxLead)) {
		return fmt.Errorf("its cosignature is dated %s, which is in the future", found.At.UTC().Format(time.RFC3339))
	}
	err = w.Ledger.SaveCosigned(ctx, ledger.Cosigned{Witness: w.Name(), Size: growth.Size, ReceivedAt: now, Checkpoint: string(growth.Checkpoint) + found.Line})
	if err != nil {
		return fmt.Errorf("cannot save its cosignature: %w", err)
	}
	w.succeeded(growth.Size)
	return nil
}

// conflict takes the witness's word for where to begin the next proof. That is normal once: another
// replica got there first, or a reply was lost.
func (w *Witness) conflict(ctx context.Context, old int64, reply []byte) error {
	claimed, err := strconv.ParseInt(strings.TrimSpace(string(reply)), 10, 64)
	if err != nil || claimed < 0 || claimed == old {
		return errors.New("it answered 409 without naming another size, so it may have cosigned a different tree")
	}
	// The size is read after the reply, since another replica may have shown the witness a newer tree.
	last, size, err := w.Ledger.LastCosigned(ctx, w.Name())
	switch {
	case err != nil:
		return nil
	case claimed > size:
		return fmt.Errorf("it claims to have cosigned %d entries, and the ledger has %d; unless it is wrong, the database was rolled back", claimed, size)
	case last.Size > w.Cosigned():
		w.succeeded(last.Size)
		return nil
	}
	repeated := w.claimed != nil
	w.claimed = &claimed
	if repeated {
		return errors.New("it keeps answering 409, each time with another size")
	}
	return nil
}
