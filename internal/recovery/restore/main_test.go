package restore_test

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/recovery/doctor"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/recovery/restore"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

var names = []string{"void", "news", "shop"}

// history is a store in which trees were kept and narrowed and a snapshot withdrawn, before and after a backup.
type history struct {
	*Fixture
	t      *testing.T
	dir    string // of the mirror
	backup []byte
	lists  map[string]project.Published // the latest
	usual  []doctor.Finding
	// The mirror and the database as they were at the backup.
	earlierDir, earlierData string
}

var withdrawn = []wire.Exception{{SHA256: strings.Repeat("ab", 32)}}

func newHistory(t *testing.T, before ...func(*history)) *history {
	t.Parallel()
	h := &history{Fixture: New(t, instance.Config{DataDir: t.TempDir()}), t: t, dir: t.TempDir(), lists: map[string]project.Published{}}
	h.Freeze()
	for _, prepare := range before {
		prepare(h)
	}
	h.Config.KMSKeys = []string{"file:" + filepath.Join(h.Config.DataDir, "wrap.key")}
	Must(h.Projects.Create(t.Context(), acl.Operator, project.Spec{Name: "news"}))
	h.Token(acl.Operator, "void", acl.Sign)
	h.settle()
	stolen, early := h.list("void").List.Active, h.Now()
	h.revoke("void", stolen, project.Keep{})
	h.revoke("void", stolen, project.Keep{Until: &early})
	h.backup, h.earlierDir, h.earlierData = h.backUp(h.Instance), copyOf(t, h.dir), h.copy().DataDir

	Must(h.Projects.Create(t.Context(), acl.Operator, project.Spec{Name: "shop"}))
	h.settle()
	now := h.Now()
	h.revoke("news", h.list("news").List.Active, project.Keep{Until: &now, Except: withdrawn})
	h.revoke("void", stolen, project.Keep{Nothing: true, Except: withdrawn}) // which the list does not show
	for _, name := range names {
		h.lists[name] = h.list(name)
	}
	h.usual = instance.Examine(t.Context(), h.Config, doctor.Options{Mirror: h.place(h.dir)}).Findings
	return h
}

func (h *history) settle() {
	Must(0, h.Ledger.CatchUp(h.t.Context()))
	Must(0, h.UpdateMirror(h.t.Context(), *h.place(h.dir)))
	h.Advance(2 * time.Second)
}

func (h *history) revoke(name, keyID string, keep project.Keep) {
	Must(0, Must(h.Projects.Revoke(h.t.Context(), acl.Operator, name, project.Revocation{KeyID: keyID, Reason: "stolen", Keep: keep})).Unkept)
	h.settle()
}

func (h *history) place(dir string) *mirror.Place { return new(Must(mirror.Open(h.t.Context(), dir))) }

func (h *history) list(name string) project.Published {
	return project.Published{Source: name + ".json", List: Must(h.Projects.Get(h.t.Context(), acl.Operator, name)).KeyList(h.Now())}
}

func (h *history) backUp(in *instance.Instance) []byte {
	var saved bytes.Buffer
	Must(0, in.Backup(h.t.Context(), &saved))
	return saved.Bytes()
}

// copy returns a copy of the database, which nothing is writing.
func (h *history) copy() instance.Config {
	c := h.Config
	c.DataDir = copyOf(h.t, c.DataDir)
	return c
}

func copyOf(t *testing.T, dir string) string {
	copied := t.TempDir()
	Must(0, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

func (h *history) restore(backup []byte, opts restore.Options) (restore.Result, error) {
	var from io.Reader
	if backup != nil {
		from = bytes.NewReader(backup)
	}
	opts.DryRun = true
	return instance.Restore(h.t.Context(), h.Config, from, opts)
}

var recommended = regexp.MustCompile(`--accept(-ledger)?-loss`)

// restoreAsTold adds each flag that a refusal recommends, and requires that it gets past. told says whether one was needed.
func (h *history) restoreAsTold(t *testing.T, backup []byte, opts restore.Options) (result restore.Result, told bool, err error) {
	for {
		result, err = h.restore(backup, opts)
		if err == nil || !recommended.MatchString(err.Error()) {
			return result, told, err
		}
		flag := &opts.AcceptLoss
		if recommended.FindString(err.Error()) == "--accept-ledger-loss" {
			flag = &opts.AcceptLedgerLoss
		}
		if *flag {
			t.Fatalf("the refusal recommends a flag that was given: %v", err)
		}
		*flag, told = true, true
	}
}

// wrong returns the names of the projects that are absent from a result, or whose keys differ from the latest.
func (h *history) wrong(result restore.Result) (wrong []string) {
	for _, name := range names {
		want, right := Must(h.Projects.Get(h.t.Context(), acl.Operator, name)), false
		for _, p := range result.Projects {
			if p.Project.Name() != name || !bytes.Equal(p.Project.KeyList(h.Now()).JSON(), h.lists[name].List.JSON()) {
				continue
			}
			right = true
			for _, k := range want.Ring.Keys {
				got, _ := p.Project.Ring.Find(k.ID)
				right = right && got.Equal(k.Keeping)
			}
		}
		if !right {
			wrong = append(wrong, name)
		}
	}
	return wrong
}

func text(result restore.Result) string { return strings.Join(result.Report.Lines(), "\n") }
