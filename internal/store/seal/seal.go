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
	rowMACs  sync.Pool    // of *rowMAC: keying one costs as much as a row does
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
	k.rowMACs.New = func() any { return &rowMAC{Hash: hmac.New(sha256.New, rows.Reveal())} }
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

// rowMAC is an HMAC with room to gather its input.
type rowMAC struct {
	hash.Hash
	input []byte
}

// longValue is the length from which a value is hashed where it lies.
const longValue = 512

func (k *Key) sum(table string, columns []Column) []byte {
	mac := k.rowMACs.Get().(*rowMAC)
	defer k.rowMACs.Put(mac)
	mac.Reset()
	mac.add(encodeText(table))
	for _, column := range columns {
		value := encode(column.field)
		switch {
		case !column.added:
			mac.add(value)
		case value.number != 0:
			mac.add(encodeText(column.name))
			mac.add(value)
		}
	}
	mac.flush()
	return mac.Sum(nil)
}

func (m *rowMAC) add(e encoded) {
	m.input = binary.BigEndian.AppendUint64(append(m.input, e.kind), uint64(e.number))
	if e.kind == 'b' && e.number >= longValue {
		m.flush()
		m.Write([]byte(e.text))
		m.Write(e.data)
		return
	}
	m.input = append(append(m.input, e.text...), e.data...)
}

func (m *rowMAC) flush() {
	m.Write(m.input)
	m.input = m.input[:0]
}

// encoded is a value as the MAC covers it.
type encoded struct {
	kind   byte
	number int64 // the value, or the length of text or data
	text   string
	data   []byte
}

func encodeText(text string) encoded { return encoded{kind: 'b', number: int64(len(text)), text: text} }

// encode takes a field as the database will hold it, so that it reads back to the same MAC.
func encode(field any) encoded {
	if text, is := field.(*string); is { // most fields are, and Plain would allocate for each
		return encodeText(*text)
	}
	value, _ := db.Plain(field) // nil if it fails
	switch v := value.(type) {
	case int64:
		return encoded{kind: 'i', number: v}
	case bool:
		if v {
			return encoded{kind: 'i', number: 1}
		}
		return encoded{kind: 'i'}
	case string:
		return encodeText(v)
	case []byte:
		return encoded{kind: 'b', number: int64(len(v)), data: v}
	}
	panic(fmt.Sprintf("seal: a column of type %T", field))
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
