package queue

import (
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/seal"
)

// AsInFormat2 takes every event's signature away, and has every delivery name the token that replayed it.
func AsInFormat2(tx *store.Tx, replayer string) error {
	all, err := deliveries.Select(tx, "")
	if err != nil {
		return err
	}
	for _, d := range seal.Good(all) {
		d.publisher = replayer
		ev, err := loadEvent(tx, d.eventRef, "")
		if err != nil {
			return err
		}
		ev.KeyID, ev.Sig = "", ""
		if err := events.Save(tx, &ev); err != nil {
			return err
		}
	}
	return deliveries.SaveAll(tx, seal.Good(all))
}

// SetSnapshots gives every event a snapshot that format 2 may have accepted.
func SetSnapshots(tx *store.Tx, snapshot []byte) error {
	all, err := events.Select(tx, "")
	if err != nil {
		return err
	}
	for _, ev := range seal.Good(all) {
		ev.Snapshot = snapshot
		if err := events.Save(tx, ev); err != nil {
			return err
		}
	}
	return nil
}

// ForgetPositions leaves events as format 2 stored them, without an order key or a sequence.
func ForgetPositions(tx *store.Tx) error {
	all, err := summaries.Select(tx, "")
	if err != nil {
		return err
	}
	for _, s := range seal.Good(all) {
		s.position = position{}
	}
	return summaries.SaveAll(tx, seal.Good(all))
}

// ForgetTenants takes every delivery's tenant away, as formats 1 and 2 have none.
func ForgetTenants(tx *store.Tx) error {
	all, err := deliveries.Select(tx, "")
	if err != nil {
		return err
	}
	for _, d := range seal.Good(all) {
		d.TenantID = ""
	}
	return deliveries.SaveAll(tx, seal.Good(all))
}

// ReplayPage is how much one page of a replay holds.
const ReplayPage = replayPage
