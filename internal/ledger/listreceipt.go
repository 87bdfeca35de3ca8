package ledger

import (
	"cmp"
	"context"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store"
)

// RecordedList is a project's key list, exactly as it was hashed, with the receipt of its entry.
type RecordedList struct {
	List    string `json:"list"`
	Receipt string `json:"receipt"`
}

var errListsWithheld = acl.Refuse(acl.StoreUnavailable, "the ledger vouches for no key list while the store may lack a revocation, "+
	`as after a restore; try again once its operator has run "voidkeys resume"`)

// RecordedKeys returns a project's latest key list, which has every change that was committed before the call.
// It makes the day's entry if there is none. It needs no permission.
func (l *Ledger) RecordedKeys(ctx context.Context, project string) (RecordedList, error) {
	var found RecordedList
	var serial int64
	var day string
	err := l.readWithin(ctx, l.anonymous, func(v *view) (err error) {
		day = dayOf(v.head.nextAt(l.store.Now()))
		serial, err = l.checkListable(v, project)
		if err == nil {
			found, err = v.recordedList(project, serial, day)
		}
		return err
	})
	switch {
	case err != nil || found.Receipt != "":
		return found, err
	case serial == 0:
		return found, acl.Refuse(acl.IntegrityFailure, "project %q is damaged or was rolled back, so the ledger does not vouch for its key list; "+
			`its operator can find the cause with "voidkeys doctor"`, project)
	}
	err = l.lister.asking.within(ctx, func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), Patience)
		defer cancel()
		_, _, err := l.appendLocked(ctx, func(t *tip) ([]Request, error) {
			t.asked = project
			return nil, nil
		})
		return err
	})
	if err != nil {
		return found, err
	}
	err = l.readWithin(ctx, l.anonymous, func(v *view) (err error) {
		found, err = v.recordedList(project, serial, day)
		return err
	})
	if found.Receipt == "" {
		return found, cmp.Or(err, error(errBusy))
	}
	return found, err
}

// checkListable returns the serial of a project's last change, or 0 if the project is damaged.
// That is no error here, where it would be taken for damage to the ledger.
func (l *Ledger) checkListable(v *view, project string) (int64, error) {
	suspension, err := store.ReadSuspension(v.tx)
	if suspension.Active() || err != nil || !l.lister.active() {
		return 0, cmp.Or(err, error(errListsWithheld))
	}
	last, err := v.listing(project)
	if err != nil {
		return 0, err
	}
	auditSeq, err := store.LastAuditSeq(v.tx)
	if err != nil {
		return 0, err
	}
	list, err := l.lister.read(v.tx, project, l.store.Now(), last.Vetted, auditSeq)
	if acl.CodeOf(err) == acl.IntegrityFailure {
		return 0, nil
	}
	return list.Serial, err
}

// recordedList returns a project's last list, or nothing if that is from before a change or a day.
func (v *view) recordedList(project string, serial int64, day string) (RecordedList, error) {
	last, err := v.listing(project)
	if err != nil || serial == 0 || last.Serial < serial || dayOf(last.at) < day {
		return RecordedList{}, err
	}
	held, err := heldList(v.tx, last.sha256)
	if held == nil {
		return RecordedList{}, err
	}
	entry, err := v.leaf(last.index)
	if err != nil || entry.Type != typeKeys || entry.Project != project || entry.SHA256 != last.sha256 {
		return RecordedList{}, err
	}
	receipts, err := v.prove([]placed{{entry, last.index}}, v.head.size)
	return RecordedList{string(held.list), receipts[entry.Sig]}, err
}
