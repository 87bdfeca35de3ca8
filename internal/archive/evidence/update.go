package evidence

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/archive/manifest"
	"github.com/voidkeys/voidkeys/internal/host/newfile"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/ledger"
)

// chunkSize is how many snapshots have their receipts in memory at once.
const chunkSize = 3 * ledger.MaxLookup

// Request says what evidence to gather, and from where. It needs Server or Mirror.
type Request struct {
	Out      string
	Paths    []string
	Manifest *manifest.Manifest // may be nil
	Server   *Server
	Mirror   *ledger.Source // beside Server, it only finds signatures
	Project  string         // "" for the server's, else the file's, else the default
	Report   manifest.Report
}

// Result describes a file that was written.
type Result struct {
	manifest.Tally // of the snapshots that the file proves, and the faults that went to the report
	Project        string
	Ledger         string    // its name
	KnownUntil     time.Time // the date of the file's latest key list
}

type update struct {
	Request
	view
	project   string
	source    source
	held      *File       // empty if the file is new
	heldInfo  fs.FileInfo // nil if the file is new
	heldList  datedList
	vouched   map[ledger.Tree]bool // the trees whose checkpoint the ledger's present key has signed
	snapshots collection
	result    Result
}

// Update writes a file of evidence, or adds to one and keeps all that it has. A fault of one snapshot is
// reported and the work goes on. After an error the file is as it was.
func Update(ctx context.Context, r Request) (Result, error) {
	u := &update{Request: r, held: new(File), snapshots: collection{byDigest: map[Digest]*snapshot{}}}
	defer func() { _ = u.held.Close() }()
	if err := u.openHeld(); err != nil {
		return Result{}, err
	}
	if err := u.readLedger(ctx); err != nil {
		return Result{}, err
	}
	if err := u.collectAll(ctx); err != nil {
		return Result{}, err
	}
	write := func(out io.Writer) error { return errors.Join(u.write(ctx, out), u.held.Close()) } // Windows replaces no open file.
	var err error
	if u.heldInfo == nil {
		err = newfile.Create(u.Out, write)
	} else {
		err = newfile.Replace(u.Out, u.heldInfo, write)
	}
	return u.result, err
}

func (u *update) openHeld() error {
	info, err := os.Stat(u.Out)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	u.heldInfo = info
	if info.Mode().IsRegular() && info.Size() == 0 {
		return nil
	}
	held, err := Open(u.Out)
	if err == nil {
		u.held = held
		u.heldList, err = held.lastList()
	}
	if err != nil {
		return fmt.Errorf("%w\nit is left as it is; give --out another name", err)
	}
	return nil
}

func (u *update) readLedger(ctx context.Context) (err error) {
	u.project = cmp.Or(u.Project, u.held.Project, project.Default)
	u.source = mirror{u.Mirror, u.project}
	if u.Server != nil {
		u.project, u.source = u.Server.Project, u.Server
	}
	if u.Project != "" && u.Project != u.project {
		return fmt.Errorf("--keys is the list of project %q, not of %q; leave out --project", u.project, u.Project)
	}
	if u.held.Project != "" && u.held.Project != u.project {
		return fmt.Errorf("%s is evidence for project %.80q, not %q; each project needs its own file", u.Out, u.held.Project, u.project)
	}
	u.view, err = u.source.latest(ctx)
	if err != nil {
		return err
	}
	if err := u.check(u.project); err != nil {
		return err
	}
	if err := u.list.checkFollows(u.heldList); err != nil {
		return fmt.Errorf("%s is left as it is: %w", u.Out, err)
	}
	u.vouched = map[ledger.Tree]bool{u.tree: true}
	for tree, checkpoints := range u.held.byTree {
		if slices.ContainsFunc(checkpoints, func(c []byte) bool { return u.key.CheckCheckpoint(c) == nil }) {
			u.vouched[tree] = true
		}
	}
	u.result = Result{Project: u.project, Ledger: u.info.Name, KnownUntil: u.list.entry.Time()}
	if u.list.before(u.heldList) {
		u.result.KnownUntil = u.heldList.entry.Time()
	}
	return nil
}

func (u *update) collectAll(ctx context.Context) error {
	if err := u.collectHeld(); err != nil {
		return fmt.Errorf("%s is left as it is: %w", u.Out, err)
	}
	if err := u.collectPaths(ctx); err != nil {
		return err
	}
	if u.Manifest != nil {
		if err := u.collectManifest(ctx); err != nil {
			return err
		}
	}
	if u.Mirror != nil && slices.ContainsFunc(u.snapshots.inOrder, func(s *snapshot) bool { return s.bare }) {
		if err := (mirror{u.Mirror, u.project}).findSignatures(&u.snapshots); err != nil {
			return err
		}
	}
	u.snapshots.inOrder = slices.DeleteFunc(u.snapshots.inOrder, u.reportUnsigned)
	if len(u.snapshots.inOrder) == 0 {
		return errors.New("no signed snapshot was found, so nothing was written")
	}
	if u.Server == nil {
		u.Mirror.Expect(u.sigs())
	}
	return nil
}

func (u *update) reportUnsigned(s *snapshot) bool {
	switch {
	case len(s.signatures) > 0 || u.held.Has(s.digest):
		return false
	case u.Mirror != nil:
		u.fail(s.name, fmt.Errorf("it has no .sig file beside it, and the mirror records no signature of it in project %q", u.project))
	default:
		u.fail(s.name, errors.New("it has no .sig file beside it, and is no webhook body with a snapshot; with --ledger, a mirror can find its signature"))
	}
	return true
}

func (u *update) fail(name string, err error) {
	u.result.Failed++
	u.Report.Failure(name, err)
}

func (u *update) write(ctx context.Context, out io.Writer) error {
	w := NewWriter(out, Header{Project: u.project, Ledgers: withLedgers(u.held.Ledgers, u.ledgers())})
	for _, checkpoint := range u.held.Checkpoints {
		w.Checkpoint(checkpoint)
	}
	w.Checkpoint(u.checkpoint)
	for _, list := range withList(u.held.Lists, u.listText, u.listReceipt) {
		w.List(list)
	}
	var done int64
	for chunk := range slices.Chunk(u.snapshots.inOrder, chunkSize) {
		if err := u.writeChunk(ctx, w, chunk); err != nil {
			return err
		}
		done += int64(len(chunk))
		u.Report.Progress("Snapshots proved", done, int64(len(u.snapshots.inOrder)))
	}
	return cmp.Or(ctx.Err(), w.Flush())
}

func (u *update) writeChunk(ctx context.Context, w *Writer, chunk []*snapshot) error {
	groups := make([][]*Signed, len(chunk))
	for i, s := range chunk {
		held, err := u.held.Find(s.digest)
		if err != nil {
			return err
		}
		for _, signature := range s.signatures {
			if !slices.ContainsFunc(held, func(h Signed) bool { return h.Signature == signature }) {
				held = append(held, Signed{SHA256: hex.EncodeToString(s.digest[:]), Signature: signature})
			}
		}
		for j := range held {
			groups[i] = append(groups[i], &held[j])
		}
	}
	if err := u.complete(ctx, w, slices.Concat(groups...)); err != nil {
		return err
	}
	for i, group := range groups {
		for _, signed := range group {
			w.Signed(*signed)
		}
		u.count(chunk[i], group)
	}
	return nil
}

// count takes a snapshot as proved if any of its signatures is, since it may have been signed again after a revocation.
func (u *update) count(s *snapshot, signatures []*Signed) {
	var fault error
	for _, signed := range signatures {
		fault = u.fault(signed)
		if fault == nil {
			u.result.Done++
			return
		}
	}
	u.fail(cmp.Or(s.name, fmt.Sprintf("the snapshot with SHA-256 %x", s.digest)), fault)
}

// withLedgers adds the names that a file lacks. A name that has since signed over takes the place of itself.
func withLedgers(held, more []Ledger) []Ledger {
	held = slices.Clone(held)
	for _, l := range more {
		if slices.Contains(held, l) {
			continue
		}
		if i := slices.Index(held, Ledger{Name: l.Name, Key: l.Key, PQKey: l.PQKey}); i >= 0 {
			held[i] = l
		} else {
			held = append(held, l)
		}
	}
	return held
}

func withList(held []List, text string, r Receipt) []List {
	i := slices.IndexFunc(held, func(l List) bool { return l.Text == text })
	if i < 0 {
		return append(held, List{text, []Receipt{r}})
	}
	held[i].Receipts = withReceipts(held[i].Receipts, r)
	return held
}
