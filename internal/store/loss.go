package store

// The records of the recoveries other than a restore.
const (
	ActionRepaired = "ledger.repaired"
	ActionRebuilt  = "store.rebuilt"
)

// The members of a recovery's detail that say between which times the ledger may have lost entries.
const (
	DetailLostFrom  = "lostFrom"
	DetailLostUntil = "lostUntil"
)
