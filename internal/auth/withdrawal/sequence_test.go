package withdrawal_test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/withdrawal"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/server/api"
	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

var seeds = flag.Uint64("seeds", 2, "how many random sequences to try on each database")

func TestAnySequenceLeavesStandingWhatAPlainSetSays(t *testing.T) {
	testenv.Exhaustive(t)
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			Each(t, func(t *testing.T, s *Fixture) {
				s.Freeze()
				w := &world{Fixture: s, t: t, random: rand.New(rand.NewPCG(seed, 0))}
				w.start()
				w.addEndpoint()
				w.sign()
				w.backUp()
				steps := []func(){w.sign, w.sign, w.publish, w.retry, w.retry, w.addToken, w.withdrawActor, w.withdrawText, w.undo, w.keep, w.keep, w.rotate, w.backUp}
				for i := 1; i <= 50; i++ {
					step := pick(w, steps)
					if i%20 == 0 { // not left to chance, since it is the slowest
						step = w.restore
					}
					w.Advance(2 * time.Second)
					step()
					w.judge()
				}
			})
		})
	}
}

// world is a store and its model, which take the same steps.
type world struct {
	*Fixture
	t       *testing.T
	random  *rand.Rand
	replica api.Backend
	stop    func()
	model   model
	story   []string
	inbox   chan wire.Signature

	backup     bytes.Buffer
	backupSent []sent
}

func pick[T any](w *world, from []T) T { return from[w.random.IntN(len(from))] }

func (w *world) note(format string, args ...any) {
	w.story = append(w.story, fmt.Sprintf(format, args...))
}

func (w *world) require(ok bool, format string, args ...any) {
	if w.t.Helper(); !ok {
		w.t.Fatalf("%s, after:\n%s", fmt.Sprintf(format, args...), strings.Join(w.story, "\n"))
	}
}

func (w *world) start() {
	opts := instance.DefaultRunOptions()
	opts.AutoRotate = false
	opts.Delivery.DevNetworks = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	var err error
	w.replica, w.stop, err = w.Open().Start(w.t.Context(), opts)
	Must(0, err)
	w.t.Cleanup(w.stop)
}

func (w *world) project() project.Project {
	return Must(w.Projects.Get(w.t.Context(), acl.Operator, "void"))
}

func (w *world) liveTokens() []holder {
	return slices.DeleteFunc(slices.Clone(w.model.tokens), func(h holder) bool { return h.revoked })
}

func (w *world) addToken() {
	operator := holder{Caller: acl.Operator}
	maker := pick(w, append(w.liveTokens(), operator, operator))
	made, _ := w.Token(maker.Caller, "void", acl.Admin)
	w.model.tokens = append(w.model.tokens, holder{Caller: made, maker: maker.ID})
	w.note("%s makes %s", maker.ID, made.ID)
}

// texts are few, so that the same bytes are often signed again.
var texts = []string{"a", "b", "c", "d"}

func (w *world) anyCaller() acl.Caller {
	for len(w.liveTokens()) < 2 {
		w.addToken()
	}
	return pick(w, w.liveTokens()).Caller
}

func (w *world) sign() {
	for range 2 {
		w.Advance(time.Second)
		w.signAs(w.anyCaller(), pick(w, texts))
	}
}

func (w *world) signAs(caller acl.Caller, text string) {
	Must(0, w.replica.Store.Sync(w.t.Context()))
	w.record(Must(w.replica.Signer.Snapshot(w.t.Context(), caller, "void", wire.SnapshotOf([]byte(text)))), text, caller.ID)
}

func (w *world) record(signature wire.Signature, text, actor string) {
	tree := Must(w.Ledger.KeptAt(w.t.Context(), ledger.Latest))
	s := signing{Signature: signature, text: text, actor: actor, at: w.Now(), checkpoint: ledger.Tree{N: tree.Size, Hash: tree.Root}}
	w.model.signings = append(w.model.signings, s)
	w.note("%d: %s signs %q with %s", len(w.model.signings)-1, actor, text, s.KeyID)
}

func (w *world) rotate() {
	mode := pick(w, []project.Mode{project.Now, project.WithNotice})
	w.note("rotate, %s", mode)
	Must(w.Projects.Rotate(w.t.Context(), acl.Operator, "void", mode))
}

func (w *world) withdrawActor() {
	r := withdrawal.Request{Actor: pick(w, w.model.tokens).ID, Since: pick(w, w.model.signings).at}
	w.withdraw(r, func() { w.model.withdrawActor(r.Actor, r.Since) })
}

func (w *world) withdrawText() {
	text := pick(w, w.model.signings).text
	w.withdraw(withdrawal.Request{SHA256: digest(text)}, func() { w.model.withdrawText(text) })
}

func (w *world) withdraw(r withdrawal.Request, inModel func()) {
	r.AcceptLoss = true // which every key needs that was trusted at a restore
	w.note("withdraw %+v", r)
	if records := w.random.IntN(12); records < 6 {
		w.note("cut short after %d records", records)
		cutShort(w.t, w.Fixture, records, func() { _, _ = w.Backend().Withdrawals().Withdraw(w.t.Context(), acl.Operator, "void", r) })
		w.Advance(2 * time.Second)
		w.signAs(acl.Operator, "meanwhile")
		w.Advance(2 * time.Second)
	}
	inModel()
	w.previewAndDo(w.Backend().Withdrawals().Withdraw, r)
}

func (w *world) undo() {
	fallen := slices.DeleteFunc(slices.Clone(w.model.signings), func(s signing) bool { return !s.byActor && !s.byHash })
	if len(fallen) == 0 {
		return
	}
	var r withdrawal.Request
	if chosen := pick(w, fallen); chosen.byActor {
		r.Actor = chosen.actor
		w.model.each(func(s *signing) { s.byActor = s.byActor && s.actor != chosen.actor })
	} else {
		r.SHA256 = digest(chosen.text)
		w.model.each(func(s *signing) { s.byHash = s.byHash && s.text != chosen.text })
	}
	w.note("undo %+v", r)
	w.previewAndDo(w.Backend().Withdrawals().Undo, r)
}

func (w *world) previewAndDo(do func(context.Context, acl.Caller, string, withdrawal.Request) (withdrawal.Result, error), r withdrawal.Request) {
	for _, r.DryRun = range []bool{true, false} {
		result, err := do(w.t.Context(), acl.Operator, "void", r)
		w.require(err == nil, "%v", err)
		if !r.DryRun && len(result.Keys) > 0 && w.model.dropCopies() {
			return // each key was counted at its own turn
		}
		for _, k := range result.Keys {
			w.compareCounts(k.KeyID, k.Preview)
		}
	}
}

func (w *world) keep() {
	s := pick(w, w.model.signings)
	keep := pick(w, []project.Keep{{Until: &s.at}, {Checkpoint: &s.checkpoint}, {All: true}, {Nothing: true}})
	w.note("%s keeps %+v", s.KeyID, keep)
	switch {
	case keep.All:
		w.model.keep(s.KeyID, w.Now())
	case keep.Nothing:
		w.model.keep(s.KeyID, time.Time{})
	default:
		w.model.keep(s.KeyID, s.at)
	}
	w.compareCounts(s.KeyID, Must(w.Projects.PreviewRevocation(w.t.Context(), acl.Operator, "void", s.KeyID, keep)))
	w.revoke(s.KeyID, keep)
}

func (w *world) revoke(keyID string, keep project.Keep) {
	result, err := w.Projects.Revoke(w.t.Context(), acl.Operator, "void", project.Revocation{KeyID: keyID, Reason: "stolen", Keep: keep})
	w.require(err == nil && result.Unkept == nil, "%v, %v", err, result.Unkept)
	w.model.dropCopies()
}

func (w *world) compareCounts(keyID string, p project.Preview) {
	kept, voided, rescued := w.model.count(keyID)
	agree := p.KeptSignatures == kept && p.VoidedSignatures == voided && p.Rescued == rescued && (len(p.AlsoSigned) > 0) == (rescued > 0)
	w.require(agree, "%s should keep %d, void %d and rescue %d, but the counts are %+v", keyID, kept, voided, rescued, p.Survey)
}

func (w *world) backUp() {
	w.note("back up")
	w.backup.Reset()
	Must(0, w.Backup(w.t.Context(), &w.backup))
	w.backupSent = slices.Clone(w.model.sent)
}

func (w *world) restore() {
	ctx := w.t.Context()
	w.note("restore")
	w.stop()
	place := Must(mirror.Open(ctx, w.t.TempDir()))
	Must(0, w.UpdateMirror(ctx, place))
	if w.Config.KMSKeys == nil {
		w.Config.KMSKeys = []string{"file:" + filepath.Join(w.Config.DataDir, "wrap.key")}
	}
	w.Config.DataDir = w.t.TempDir()
	if w.Config.DatabaseURL != "" {
		w.Config.DatabaseURL = pgtest.URL(w.t)
	}
	opts := instance.RestoreOptions{Mirror: &place, Current: true}
	result, err := instance.Restore(ctx, w.Config, bytes.NewReader(w.backup.Bytes()), opts)
	w.require(err == nil && len(result.Damage) == 0, "%v, %v", err, result.Damage)
	w.model.sent = w.backupSent // only events and deliveries go back to the backup
	w.Instance = w.Open()
	w.start()
	w.backUp()
}

// judge asks the Go library about every signature, with the published list and the receipt that a receiver would fetch.
func (w *world) judge() {
	ctx, list := w.t.Context(), w.project().KeyList(w.Now())
	keys := Must(receiver.ParseKeyList(list.JSON()))
	receipts := map[string][]byte{}
	for _, k := range list.Revoked {
		var sigs []string
		for _, s := range w.model.signings {
			if s.KeyID == k.ID {
				sigs = append(sigs, s.Sig)
			}
		}
		for i, receipt := range Must(w.Ledger.Lookup(ctx, "void", sigs, k.Tree().Size)) {
			receipts[sigs[i]] = []byte(receipt)
		}
	}
	for i, s := range w.model.signings {
		_, err := receiver.VerifySnapshotWithReceipt(ctx, keys, []byte(s.text), receiver.Signature(s.Signature), receipts[s.Sig])
		w.require((err == nil) == w.model.stands(s.Sig), "signing %d is %+v, but the library says %v of %s", i, s, err, list.JSON())
	}
}
