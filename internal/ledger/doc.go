// Package ledger records each snapshot signature as it is made, so that a revocation can keep what
// was signed before a theft. It is one append-only Merkle log for the whole store.
//
// # Formats
//
// An entry is one line of JSON, and its exact bytes are a leaf of an RFC 6962 tree:
//
//	{"type":"snapshot","at":"2026-06-15T10:00:00.000Z","project":"void","keyId":"…","sha256":"…","sig":"…","actor":"tok_…"}
//	{"type":"audit","at":"2026-06-15T10:00:00.000Z","seq":41,"head":"…"}
//	{"type":"keys","at":"2026-06-15T10:00:00.000Z","project":"void","sha256":"…"}
//
// When the queue signs a snapshot again because its key was revoked, the entry also has "copyOf", with the old signature.
//
// A "keys" entry names a project's key list. If some withdrawals are not shown there, "hidden" names a document that has them.
//
// "at" is set under the append lock. It is never below that of the entry before, so the entries up to
// any time are a prefix of the log. A host whose clock is well ahead of the database's may not append.
//
// A checkpoint (c2sp.org/tlog-checkpoint) is the ledger's name and a tree's size and root, signed by an
// Ed25519 key that is derived from the store key and a salt. A receipt (c2sp.org/tlog-proof@v1) is an
// entry, its inclusion proof and a checkpoint. Tiles and bundles are those of c2sp.org/tlog-tiles.
//
// # Storage
//
// The database is not trusted. One authenticated row, the head, holds the tree's root, and nothing is used
// until it has been checked against that or its own MAC:
//
//	ledger            the head: name, salt, size and root
//	ledger_entries    consecutive entries of one bundle of 256 a row; each must give its hash in the bundle's tile
//	ledger_tiles      up to 256 hashes a row; the partial tiles must give the tree's root, and a full tile must
//	                  give its hash in the tile above. The last may lack the hashes of the last second
//	key_lists         each document that a "keys" entry names, whole or as a patch; it must give the entry's hash
//
// So whoever writes the database can destroy the ledger or put an older one back, but cannot add to it
// or alter it. The other tables follow from the entries. Servers fill them in the background, a bundle at a
// time, and make them again if they are damaged. Readers read through the entries that they do not cover yet:
//
//	ledger_index      where each signature was first recorded, and where each snapshot was signed: a trie in
//	                  which each node holds the hashes of its children, so even "not recorded" is authenticated
//	ledger_indexed    the trie's root, and the tree whose entries it holds
//	ledger_summaries  counts by project, key and actor for each full bundle, each 16 bundles, each 256 and so on, so
//	                  that a search or a count can skip them; each row has a MAC, and its subtree's hash
//
// # Appending
//
// An append is one transaction, and no signature is given out until that has committed. If the reply to the commit
// is lost, the callers are refused and their entries stay. A signature may therefore be recorded twice.
//
// The head's row is the append lock. Under it, an append reads which projects and tokens have changed since its
// requests were checked, and refuses those requests as stale. It writes an entry for each new audit record before
// any signature. So a revocation's own entry comes after every entry that it would have forbidden.
//
// A server that is the only one appending skips the reading. It writes the entries and the new head, on the
// condition that the head and the store's serial are as it remembers them. The same condition holds for an append
// that takes in more requests after its reading.
//
// No change to the store but a repair's takes the append lock or waits for it, and an append never takes the change lock. So nothing
// that happens to the ledger can keep a key from being revoked. Only the change that creates or restores a store
// writes the ledger, in a database that nobody else is using yet. A repair has the append lock before it asks for the other.
//
// # Key lists
//
// A project gets a "keys" entry when a change alters its list, on each day (in UTC) on which it signs or someone asks,
// and when the ledger takes a new name. The list is read under the append lock, so a later entry never names an older
// one. A project that is damaged or rolled back gets none, and holds up nothing else. A suspended store gets none at all.
//
// The table ledger_listings has each project's last entry. An append reads it only if the store's serial or the day
// has moved since this process last looked.
//
// # What a process signs
//
// A process remembers the largest tree that it has read, and the largest that it has appended. Every transaction that
// reads begins by proving that the stored tree extends both. A checkpoint is signed only for the tree that was read,
// or a prefix of it, so any two that a process signs are consistent.
//
// Damage, which is a head, a tile or an entry that fails its check, stops appends and checkpoints. A patrol looks for
// it in the background. The check that failed is repeated at the start of every later transaction, so the
// ledger resumes by itself when the damage is undone. Meanwhile a server writes the heads that it remembers to table
// ledger_sightings, since after a failover nothing else in the database shows that entries are gone.
//
// # Repair
//
// A repair believes the trees that the store key vouches for: the head's, the mirror's and the sightings'. It proves
// what it can of each from whatever rows and files remain, and weaves one ledger of them. An entry that is gone leaves
// {"type":"lost","at":"…"} at its index. If anything is gone, or may be, the ledger takes a new name. A process lets go of
// what it remembers only for the audit record of that repair, and only if that is later than every entry that it knows.
//
// # Outside the store
//
// This package makes and checks what a mirror or a witness is given, and reads a mirror back. Packages
// mirror and witness do the I/O. A ledger that was restored or adopted may grow differently from the one that
// they saw, so it always goes on under a new name and key. If the store key is the same, the old key signs a handover
// that names the new one, which package proof follows. The old salts are kept, so that those keys can be derived again.
package ledger
