// Package seal holds the store key, which makes the database untrusted storage. Someone who can
// write the database but cannot unwrap this key can destroy rows or put old ones back, but cannot
// make a row that passes for ours.
//
// A row's MAC is HMAC-SHA256, under a key derived by HKDF-SHA256, of the table's name and then
// every original column in order. Each value is a type byte and 8 big-endian bytes: 'i' and the number, or
// 'b' and a length, followed by that many bytes. Booleans are the numbers 0 and 1.
//
// After those comes each column that was added later and is not empty or 0: its name, then its value.
// So a row that uses no added column keeps its MAC, and setting or blanking one changes it.
package seal

import (
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash"
	"sync"
	"sync/atomic"

	"github.com/voidkeys/voidkeys/internal/store/db"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

const keySize = 32

// Key is the unwrapped store key.
type Key struct {
	root     secret.Value
	rowMACs  sync.Pool    // of hash.Hash: keying one costs as much as a row does
	content  secret.Value // from which Encrypt derives its keys
	failures atomic.Int64
}

// NewKey makes the key of a new store.
func NewKey() *Key {
	root := make([]byte, keySize)
	_, _ = rand.Read(root) // never fails
	return keyFrom(secret.New(root))
}

func keyFrom(root secret.Value) *Key {
	k, rows := &Key{root: root, content: derive(root, "content")}, derive(root, "rows")
	k.rowMACs.New = func() any { return hmac.New(sha256.New, rows.Reveal()) }
	return k
}

func derive(root secret.Value, purpose string) secret.Value { return deriveSalted(root, nil, purpose) }

func deriveSalted(root secret.Value, salt []byte, purpose string) secret.Value {
	key, err := hkdf.Key(sha256.New, root.Reveal(), salt, "voidkeys v1 "+purpose, keySize)
	if err != nil {
		panic(err) // only for a size that HKDF cannot give
	}
	return secret.New(key)
}

// Failures counts the row checks that have failed under this key.
func (k *Key) Failures() int64 { return k.failures.Load() }

func (k *Key) sum(table string, columns []Column) []byte {
	mac := k.rowMACs.Get().(hash.Hash)
	defer k.rowMACs.Put(mac)
	mac.Reset()
	encode(table).writeTo(mac)
	for _, column := range columns {
		value := encode(column.field)
		switch {
		case !column.added:
			value.writeTo(mac)
		case value.number != 0:
			encode(column.name).writeTo(mac)
			value.writeTo(mac)
		}
	}
	return mac.Sum(nil)
}

// encoded is a value as the MAC covers it.
type encoded struct {
	kind   byte
	number int64 // the value, or the length of data
	data   []byte
}

// encode takes a field as the database will hold it, so that it reads back to the same MAC.
func encode(field any) encoded {
	value, _ := db.Plain(field) // nil if it fails
	switch v := value.(type) {
	case int64:
		return encoded{'i', v, nil}
	case bool:
		if v {
			return encoded{'i', 1, nil}
		}
		return encoded{'i', 0, nil}
	case string:
		return encoded{'b', int64(len(v)), []byte(v)}
	case []byte:
		return encoded{'b', int64(len(v)), v}
	}
	panic(fmt.Sprintf("seal: a column of type %T", field))
}

func (e encoded) writeTo(h hash.Hash) {
	h.Write(binary.BigEndian.AppendUint64([]byte{e.kind}, uint64(e.number)))
	h.Write(e.data)
}

// BackupMAC starts the MAC of a backup, which shows what no row's own MAC can: that none is missing.
func (k *Key) BackupMAC() hash.Hash { return hmac.New(sha256.New, derive(k.root, "backup").Reveal()) }

// LedgerSeed returns the Ed25519 seed of the key that signs the checkpoints of the ledger with a salt.
func (k *Key) LedgerSeed(salt []byte) secret.Value { return deriveSalted(k.root, salt, "ledger") }

// LedgerPQSeed is LedgerSeed for the ledger's ML-DSA-44 key.
func (k *Key) LedgerPQSeed(salt []byte) secret.Value {
	return deriveSalted(k.root, salt, "ledger ML-DSA-44")
}

// Pseudonym returns a name for an issuer's subject, which says nothing about either to anyone without the key.
func (k *Key) Pseudonym(issuer, subject string) []byte {
	return k.sum("pseudonyms", []Column{Col("issuer", &issuer), Col("subject", &subject)})
}

// Fingerprint returns a name for a project's text, which says nothing about it to anyone without the key.
func (k *Key) Fingerprint(purpose, project, text string) string {
	sum := k.sum("fingerprints", []Column{Col("purpose", &purpose), Col("project", &project), Col("text", &text)})
	return hex.EncodeToString(sum[:16])
}
