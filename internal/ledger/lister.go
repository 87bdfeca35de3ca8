package ledger

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/store/seal"
	"github.com/voidkeys/voidkeys/internal/wire"
)

const (
	// listBatch is how many changed projects one append lists. It bounds how long the append lock is held.
	listBatch = 32
	// listRetry is how long a project that could not be listed is left alone, unless the store changes.
	listRetry = 10 * time.Second
)

// Vetted is a point in the store's history at which a project was found to be sound.
type Vetted struct {
	Serial   int64 // of the change that last wrote the project
	AuditSeq int64 // it had all that the audit records up to this one say
}

// ProjectList is what an entry vouches for.
type ProjectList struct {
	JSON   []byte // the key list, as it is published
	Hidden []byte // what is withdrawn that the list does not show, or nil
	Serial int64  // of the change that last wrote the project
}

// ListReader returns a project's key list at a time.
// It refuses a project that is damaged, is older than at an earlier point, or lacks what the audit records from there
// up to a number say. Changes may be committed while it reads.
type ListReader func(tx *store.Tx, project string, at time.Time, earlier Vetted, auditSeq int64) (ProjectList, error)

// ListWith has appends record the key lists that read gives. It must be called before the ledger is used.
func (l *Ledger) ListWith(read ListReader) { l.lister.read = read }

// WithholdLists keeps this process from vouching for key lists, for as long as it doubts that the store is the latest.
func (l *Ledger) WithholdLists(withhold bool) { l.lister.withheld.Store(withhold) }

// listing is where a project's last "keys" entry is. It only saves work: without it the project gets another entry.
type listing struct {
	project, ledger string
	index           int64
	at              string
	sha256, hidden  string
	Vetted
}

var listings = seal.NewTable("ledger_listings", 1, func(l *listing) []seal.Column {
	return []seal.Column{
		seal.Col("project", &l.project), seal.Col("ledger", &l.ledger), seal.Col("entry_index", &l.index), seal.Col("at", &l.at),
		seal.Col("sha256", &l.sha256), seal.Col("hidden", &l.hidden),
		seal.Col("serial", &l.Serial), seal.Col("audit_seq", &l.AuditSeq),
	}
})

// listing returns the zero value unless the project has been listed under the ledger's present name.
func (v *view) listing(project string) (listing, error) {
	rows, err := listings.Select(v.tx, `WHERE project = $1 AND ledger = $2 AND entry_index < $3`, project, v.head.name, v.head.size)
	if good := seal.Good(rows); len(good) == 1 {
		return *good[0], err
	}
	return listing{}, err
}

// changedProjects returns those that have been written since they were listed, the latest first.
func (v *view) changedProjects() ([]string, error) {
	return db.Strings(v.tx, `
		SELECT name FROM projects WHERE name IS NOT NULL AND NOT EXISTS (
			SELECT 1 FROM ledger_listings WHERE project = name AND serial = changed_serial AND ledger = $1 AND entry_index < $2
		) ORDER BY changed_serial DESC`, v.head.name, v.head.size)
}

// dayOf returns the day, in UTC, of an entry's time.
func dayOf(at string) string { return at[:min(len(at), len(time.DateOnly))] }

// lister decides which key lists get an entry. It remembers what it has done, so that most appends read nothing for it.
type lister struct {
	read     ListReader // nil if the ledger is only read
	withheld atomic.Bool
	asking   bound

	swept atomic.Pointer[sweep] // nil until the first
	days  sync.Map              // project → the last day on which it is known to need no daily entry
}

// sweep is a look at every project, which left none to list.
type sweep struct {
	ledger  string
	serial  int64
	retryAt time.Time // zero unless it passed over a project
}

// listRun is what one append does about key lists.
type listRun struct {
	entries []Entry
	more    bool // changed projects are left for the next append

	// These hold once the append is committed.
	sweep  *sweep
	day    string
	listed []string
}

func (ls *lister) active() bool { return ls.read != nil && !ls.withheld.Load() }

// current reports whether no change up to the tip calls for an entry.
func (ls *lister) current(t *tip) bool {
	last := ls.swept.Load()
	if !ls.active() {
		return true
	}
	if last == nil || last.ledger != t.head.name || last.serial != t.position.Serial {
		return false
	}
	return last.retryAt.IsZero() || time.Now().Before(last.retryAt)
}

// unlisted returns the projects of some requests that may have had no entry on the day of a time.
func (ls *lister) unlisted(requests []Request, at string) (projects []string) {
	if !ls.active() {
		return nil
	}
	for _, r := range requests {
		project := r.Signatures[0].Project
		if day, known := ls.days.Load(project); (!known || day.(string) != dayOf(at)) && !slices.Contains(projects, project) {
			projects = append(projects, project)
		}
	}
	return projects
}

// anyDue reports whether an append would look for key lists to record.
func (ls *lister) anyDue(v *view) (bool, error) {
	if !ls.active() {
		return false, nil
	}
	suspension, err := store.ReadSuspension(v.tx)
	if suspension.Active() || err != nil {
		return false, err
	}
	changed, err := v.changedProjects()
	return len(changed) > 0, err
}

// run stores the lists that are due, and returns their entries, which must be appended from an index on.
func (ls *lister) run(t *tip, requests []Request, first int64) (run listRun, err error) {
	at := t.head.nextAt(t.at)
	run.day, run.listed = dayOf(at), ls.unlisted(requests, at)
	if t.asked != "" && ls.active() {
		run.listed = append(run.listed, t.asked)
	}
	if !ls.current(t) {
		run.sweep = &sweep{ledger: t.head.name, serial: t.position.Serial}
	}
	if len(run.listed) == 0 && run.sweep == nil {
		return run, nil
	}
	suspension, err := store.ReadSuspension(t.tx)
	if err != nil {
		return run, err
	}
	if suspension.Active() { // so that every project is due an entry afterwards
		_, err := t.tx.Exec(`DELETE FROM ledger_listings`)
		return run, err
	}
	var changed []string
	if run.sweep != nil {
		changed, err = t.changedProjects()
		if err != nil {
			return run, err
		}
		changed = slices.DeleteFunc(changed, func(project string) bool { return slices.Contains(run.listed, project) })
	}
	for i, project := range slices.Concat(run.listed, changed) {
		daily := i < len(run.listed)
		if !daily && len(run.entries) >= listBatch {
			run.sweep, run.more = nil, true
			break
		}
		entry, err := ls.list(t, project, daily, first+int64(len(run.entries)))
		switch {
		case unlistable(err):
			run.sweep = cmp.Or(run.sweep, &sweep{})
			run.sweep.retryAt = time.Now().Add(listRetry)
		case err != nil:
			return run, err
		case entry != nil:
			run.entries = append(run.entries, *entry)
		}
	}
	return run, nil
}

// unlistable reports whether an error concerns one project, and so must not stop an append.
func unlistable(err error) bool {
	return err != nil && slices.Contains([]acl.Code{acl.IntegrityFailure, acl.ProjectNotFound, acl.InvalidRequest, acl.Busy}, acl.CodeOf(err))
}

// list returns the entry that a project is due, for an index, or nil. With daily, one is due each day.
func (ls *lister) list(t *tip, project string, daily bool, index int64) (*Entry, error) {
	last, err := t.listing(project)
	if err != nil {
		return nil, err
	}
	entry := Entry{Type: typeKeys, At: t.head.nextAt(t.at), Signature: Signature{Project: project}}
	list, err := ls.read(t.tx, project, entry.Time(), last.Vetted, t.position.AuditSeq())
	if err != nil {
		return nil, err
	}
	entry.SHA256 = wire.Digest(list.JSON)
	if list.Hidden != nil {
		entry.Hidden = wire.Digest(list.Hidden)
	}
	held, err := heldList(t.tx, last.sha256)
	if err != nil {
		return nil, err
	}
	if err := holdList(t.tx, list.Hidden, last.hidden); err != nil {
		return nil, err
	}
	// The clock alone changes which key a list calls active. That waits for the next day, or open callers could bring on entries.
	same := list.Serial == last.Serial || entry.SHA256 == last.sha256 && entry.Hidden == last.hidden
	next := last
	next.Vetted = Vetted{list.Serial, t.position.AuditSeq()}
	if same && held != nil && (!daily || dayOf(last.at) == dayOf(entry.At)) {
		return nil, listings.Save(t.tx, &next)
	}
	if err := holdList(t.tx, list.JSON, last.sha256); err != nil {
		return nil, err
	}
	next = listing{project, t.head.name, index, entry.At, entry.SHA256, entry.Hidden, next.Vetted}
	return &entry, listings.Save(t.tx, &next)
}

func (ls *lister) committed(run listRun) {
	if run.sweep != nil {
		ls.swept.Store(run.sweep)
	}
	for _, project := range run.listed {
		ls.days.Store(project, run.day)
	}
}
