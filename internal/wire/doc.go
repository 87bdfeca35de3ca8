// Package wire makes the bytes that receivers check. The formats are exact, because receivers that
// already speak them verify snapshots for years. The package does no I/O and reads no clock.
//
// # Snapshot signature
//
// A snapshot is signed with plain Ed25519 (RFC 8032; not ph, not ctx). The message is the 16 ASCII
// bytes "void-snapshot-v1", one 0x00, then the snapshot's bytes, which are never parsed or
// re-encoded. The signature is written in padded standard base64:
//
//	{"alg":"ed25519","keyId":"void-2026-05","sig":"…"}
//
// A snapshot carries no signing time, so any listed, unrevoked key verifies it, whatever that key's
// window.
//
// # Seal
//
// A seal is signed as a snapshot is, and begins with "voidkeys-seal-v1" and one 0x0A. Such text is signed
// only for a caller who asks for a seal, so nobody gets one by handing a producer a document.
//
// # Webhook headers
//
// Let T be the time in Unix seconds, in decimal, and M be the bytes of T, a dot, then the raw body.
// The MAC is HMAC-SHA256 of M, keyed with the secret's text, in lower-case hex. The void format is
//
//	X-Void-Timestamp  T
//	X-Void-Signature  "sha256=" and the MAC
//
// and the quorvyn format is
//
//	X-Quorvyn-Event              the event's type
//	X-Quorvyn-Delivery           the delivery's id
//	X-Quorvyn-Signature          "v1=" and the MAC
//	X-Quorvyn-Timestamp          T
//	X-Quorvyn-Signature-Ed25519  Ed25519 of M, in unpadded base64url
//	X-Quorvyn-Key-Id             the signing key's id
//
// The standard format is Standard Webhooks 1.0. Its HMAC-SHA256 covers the id, a dot, then M, and is
// keyed with the bytes that the secret spells in base64 after "whsec_":
//
//	Webhook-Id         the message's id
//	Webhook-Timestamp  T
//	Webhook-Signature  "v1," and that HMAC in padded standard base64; two, with a space between, while a secret changes
//
// A key signs only snapshots and M. One begins with a letter and the other with a number, so a
// signature of one kind never passes for the other.
//
// # Key list
//
//	{"active":"void-2026-05",
//	 "keys":[{"keyId":"void-2026-05","algorithm":"ed25519","publicKey":"…",
//	          "validFrom":"2026-05-29T00:00:00Z","validUntil":"2027-05-29T00:00:00Z"}],
//	 "revoked":[]}
//
// The public key is SPKI DER (RFC 8410, 44 bytes) in padded standard base64. Times are UTC in whole
// seconds. "active" is null when no key may sign. The active key comes first, then the pending and
// retired ones, newest first. A revoked key is in "revoked" instead, with "revokedAt" and "reason"
// added, so a receiver that only looks up an id in "keys" stops trusting it.
//
// A revoked key may also have "kept", which names a tree of the ledger by its size and its root in
// padded standard base64. The key's snapshots still verify if their entries are in that tree. "until"
// is for people, and may have milliseconds:
//
//	"kept":{"until":"2027-01-10T08:00:00Z","size":48211,"root":"…"}
//
// If signatures were withdrawn, "keptLater" names a later tree, with exceptions. An entry of that tree stands
// unless an exception has its "sha256", or has its "actor" and a "from" that is no more than its index:
//
//	"keptLater":{"size":51007,"root":"…","except":[{"actor":"tok_…","from":48211},{"sha256":"…"}]}
//
// "kept" is then the longest start of that tree in which no entry of the key is excepted, and is absent if
// that is empty. A reader that does not understand all of "keptLater" uses "kept" alone, and so refuses
// more than it needs to, but never less.
//
// Equal lists give equal bytes, so every replica computes the same ETag.
//
// # JWKS
//
// The JWKS form holds the unrevoked keys, in the same order, as RFC 8037 keys. "x" is the raw
// 32-byte key in unpadded base64url:
//
//	{"keys":[{"kty":"OKP","crv":"Ed25519","x":"…","kid":"void-2026-05","use":"sig","alg":"EdDSA"}]}
package wire
