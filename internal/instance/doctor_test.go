package instance_test

import (
	"bytes"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/recovery/doctor"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/backup"
)

// patient is a store with a mirror, a backup and a saved checkpoint, on a clock that the test moves.
type patient struct {
	t      *testing.T
	in     *instance.Instance
	config instance.Config
	opts   doctor.Options
	now    time.Time
}

func (p *patient) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func newPatient(t *testing.T) *patient {
	p, ctx := &patient{t: t, now: time.Now()}, t.Context()
	p.config = instance.Config{DataDir: t.TempDir(), Log: slog.New(slog.DiscardHandler), Now: func() time.Time { return p.now }, SimulatedClock: true}
	_, err := instance.Init(ctx, p.config, instance.InitOptions{})
	p.must(err)
	p.in, err = instance.Open(ctx, p.config)
	p.must(err)
	t.Cleanup(func() { _ = p.in.Close() })

	place, err := mirror.Open(ctx, t.TempDir())
	p.must(err)
	p.must(p.in.UpdateMirror(ctx, place))
	p.opts = doctor.Options{Mirror: &place, Checkpoint: filepath.Join(t.TempDir(), "saved")}
	p.opts.Backup, err = backup.Save(ctx, t.TempDir()+"/", p.now, func(w io.Writer) error { return p.in.Backup(ctx, w) })
	p.must(err)
	checkpoint, err := p.in.Ledger.Checkpoint(ctx)
	p.must(err)
	p.must(os.WriteFile(p.opts.Checkpoint, checkpoint, 0o600))
	return p
}

func (p *patient) sql(statement string) {
	p.must(p.in.Store.Write(p.t.Context(), func(tx *store.Tx) error {
		_, err := tx.Exec(statement)
		return err
	}))
}

func (p *patient) rotate() {
	_, err := p.in.Projects.Rotate(p.t.Context(), acl.Operator, "void", project.WithNotice)
	p.must(err)
}

func (p *patient) dump() []byte {
	var all bytes.Buffer
	p.must(p.in.Backup(p.t.Context(), &all))
	return all.Bytes()
}

func TestDoctorNamesEachFaultAndChangesNothing(t *testing.T) {
	const day = 24 * time.Hour
	for name, c := range map[string]struct {
		harm  func(*patient)
		fails []string // each is a check, a space, and words from one of its failures
	}{
		"none":            {func(*patient) {}, nil},
		"an idle day":     {func(p *patient) { p.now = p.now.Add(day) }, nil},
		"a recent change": {(*patient).rotate, nil},
		"a slow clock":    {func(p *patient) { p.now = p.now.Add(-day) }, []string{"clock void"}},
		"no rotation":     {func(p *patient) { p.now = p.now.Add(1000 * day) }, []string{"rotation void", "backup dates from"}},
		"no room":         {func(p *patient) { p.opts.MaxStoreSize = 1 }, []string{"room full"}},
		"jobs that stopped": {func(p *patient) {
			p.rotate()
			p.must(p.in.Ledger.CatchUp(p.t.Context()))
			p.now = p.now.Add(3 * day)
		}, []string{"mirror over a minute", "backup dates from", "checkpoint reaches only"}},
		"a backup that is cut short": {func(p *patient) { p.must(os.Truncate(p.opts.Backup, 2000)) }, []string{"backup cut short"}},
		"two lost files": {func(p *patient) {
			p.must(os.Remove(filepath.Join(p.opts.Mirror.Name(), "ledger.json")))
			p.must(os.Remove(filepath.Join(p.opts.Mirror.Name(), "keys", "void.json")))
		}, []string{"mirror ledger.json", "mirror keys/void.json"}},
		"a suspension": {func(p *patient) {
			p.must(p.in.Store.Change(p.t.Context(), acl.Operator, func(c *store.Change) error { return store.Suspend(c, "restore") }))
		}, []string{"suspension suspended"}},
		"altered rows": {func(p *patient) {
			p.sql(`UPDATE tokens SET name = 'other'`)
			p.sql(`UPDATE audit SET actor = 'other' WHERE seq IN (1, 2)`)
		}, []string{"rows table tokens", `rows "1" of table audit`, `rows "2" of table audit`, "rollback audit record"}},
		"an altered entry": {func(p *patient) { p.sql(`UPDATE ledger_entries SET entries = '{}' WHERE first_index = 0`) }, []string{"ledger "}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPatient(t)
			c.harm(p)
			before := p.dump()
			report := instance.Examine(t.Context(), p.config, p.opts)
			if report.Healthy != (c.fails == nil) || report.Findings[len(report.Findings)-1].Check != "rotation" {
				t.Errorf("the report has the wrong verdict, or stops early: %+v", report)
			}
			for _, want := range c.fails {
				check, words, _ := strings.Cut(want, " ")
				if !slices.ContainsFunc(report.Findings, func(f doctor.Finding) bool {
					return f.Check == check && f.Status == doctor.Failure && strings.Contains(f.Detail, words)
				}) {
					t.Errorf("no failure of %s says %q: %+v", check, words, report)
				}
			}
			if !bytes.Equal(before, p.dump()) {
				t.Error("the store has changed")
			}
		})
	}
}

func TestDoctorWarnsOfADeletedToken(t *testing.T) {
	t.Parallel()
	p := newPatient(t)
	warns := func() bool {
		return slices.ContainsFunc(instance.Examine(t.Context(), p.config, p.opts).Findings, func(f doctor.Finding) bool {
			return f.Status == doctor.Warning && strings.Contains(f.Detail, "row of token")
		})
	}
	before := warns()
	p.sql(`DELETE FROM tokens`)
	if after := warns(); before || !after {
		t.Errorf("it warns before the deletion: %t, and after: %t", before, after)
	}
}
