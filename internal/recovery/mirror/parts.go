package mirror

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store/seal"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
	"github.com/voidkeys/voidkeys/internal/wire/textfile"
)

// The files of the saved store, which the package's comment describes.
const headFile = "store/head.json"

func partPath(number int64) string {
	return fmt.Sprintf("store/parts/%d/%03d", number/1000, number%1000)
}

func (w whole) piecePath(number int) string { return fmt.Sprintf("store/whole/%s/%d", w.ID, number) }

// ErrNotSaved means that a place has no saved store.
var ErrNotSaved = errors.New(`it holds no copy of the store, as is so with what "voidkeys ledger export" or release 0.2 wrote`)

// Reach is the moment in a store's history up to which something holds every change.
type Reach struct {
	Serial    int64     `json:"serial"`
	AuditSeq  int64     `json:"auditSeq"`
	AuditHead []byte    `json:"auditHead"`
	At        time.Time `json:"at"` // when the store was read
}

// whole is a backup of every mirrored row, cut into pieces. It counts once a part names it.
type whole struct {
	ID     string `json:"id"`
	Pieces int    `json:"pieces"`
	Bytes  int64  `json:"bytes"`
	Reach  Reach  `json:"reach"`
	First  int64  `json:"first"` // the number of the part that goes on from it
}

// wrapping is the store key as a store's header has it.
type wrapping struct {
	WrappedBy  string `json:"wrappedBy"`
	WrappedKey []byte `json:"wrappedKey"`
}

// mark is the first line of a part. It has all that a writer needs to make the next.
type mark struct {
	wrapping
	Number int64        `json:"number"`
	Label  ledger.Label `json:"label"` // of the writer's ledger
	Schema int64        `json:"schema"`
	Whole  whole        `json:"whole"`
	From   Reach        `json:"from"`
	Reach  Reach        `json:"reach"`
	Lacks  []lack       `json:"lacks"`
}

// lack is a row that changed after a serial, and was damaged before it could be saved.
type lack struct {
	rowName
	After int64 `json:"after"`
}

// part has the rows that changed between two moments, as a backup.
type part struct {
	mark
	rows []byte
}

// head is the one file of the saved store that is replaced. It has the store key, and says where the parts end.
type head struct {
	wrapping
	Mark []byte `json:"mark"` // of the last part, encrypted
}

// vault reads and writes the saved store. Each file is bound to its path, so none can stand in for another.
type vault struct {
	Place
	key *seal.Key
}

func (v vault) encrypt(path string, plain []byte) []byte {
	return v.key.Box("mirror").Seal(secret.New(plain), path)
}

func (v vault) decrypt(path string, sealed []byte) ([]byte, bool) {
	plain, ok := v.key.Box("mirror").Open(sealed, path)
	return plain.Reveal(), ok
}

// open returns a *BadFile for a file that is absent or altered.
func (v vault) open(ctx context.Context, path string) ([]byte, error) {
	file, err := v.read(ctx, path)
	if err != nil {
		return nil, err
	}
	plain, ok := v.decrypt(path, file.data)
	if !ok {
		return nil, badFile(path, file)
	}
	return plain, nil
}

func (v vault) part(ctx context.Context, number int64) (p part, err error) {
	plain, err := v.open(ctx, partPath(number))
	if err != nil {
		return p, err
	}
	first, rows, _ := bytes.Cut(plain, []byte("\n"))
	p.rows = rows
	return p, json.Unmarshal(first, &p.mark)
}

// putPart is the commit point: of all who would write a number, one does.
func (v vault) putPart(ctx context.Context, p part) error {
	first, err := json.Marshal(p.mark)
	if err != nil {
		return err
	}
	path := partPath(p.Number)
	return v.put(ctx, path, v.encrypt(path, bytes.Join([][]byte{first, p.rows}, []byte("\n"))), "")
}

// end is where the parts end.
type end struct {
	mark           // the last authentic one; its Number is 0 if there is none
	taken    int64 // the last number that is in use
	head     stored
	headGood bool  // it is authentic
	headAt   int64 // the number of the part that it names
}

func (e end) exists() bool { return e.taken > 0 || e.head.version != "" }

// end looks past the head, which a writer may have been killed before replacing.
func (v vault) end(ctx context.Context) (e end, err error) {
	e.head, err = v.read(ctx, headFile)
	if err != nil {
		return e, err
	}
	if h, ok := parseHead(e.head.data); ok {
		plain, ok := v.decrypt(headFile, h.Mark)
		e.headGood = ok && json.Unmarshal(plain, &e.mark) == nil && h.equal(e.wrapping)
	}
	e.headAt = e.Number
	for e.taken = e.Number; ; e.taken++ {
		next, err := v.part(ctx, e.taken+1)
		switch bad, isBad := errors.AsType[*BadFile](err); {
		case err == nil:
			e.mark = next.mark
		case !isBad:
			return e, err
		case bad.Lost:
			return e, nil
		}
	}
}

func (w wrapping) equal(other wrapping) bool {
	return w.WrappedBy == other.WrappedBy && bytes.Equal(w.WrappedKey, other.WrappedKey)
}

func parseHead(data []byte) (h head, ok bool) {
	err := json.UnmarshalRead(textfile.NewReader(bytes.NewReader(data)), &h)
	return h, err == nil && h.WrappedBy != "" && len(h.WrappedKey) > 0
}

func (v vault) putHead(ctx context.Context, m mark, version string) error {
	plain, err := json.Marshal(m)
	if err != nil {
		return err
	}
	text, err := json.Marshal(head{m.wrapping, v.encrypt(headFile, plain)})
	if err != nil {
		return err
	}
	return v.put(ctx, headFile, append(text, '\n'), version)
}

// StoreHeader returns the wrapped store key, for seal.Unwrap. A place without one gives ErrNotSaved.
func (p Place) StoreHeader(ctx context.Context) (seal.Header, error) {
	file, err := p.read(ctx, headFile)
	if err != nil {
		return seal.Header{}, err
	}
	if h, ok := parseHead(file.data); ok {
		return seal.Header{WrappedBy: h.WrappedBy, WrappedKey: h.WrappedKey}, nil
	}
	first, err := p.read(ctx, partPath(1))
	switch {
	case err != nil:
		return seal.Header{}, err
	case file.version == "" && first.version == "":
		return seal.Header{}, ErrNotSaved
	}
	return seal.Header{}, fmt.Errorf("%w, so give a backup too, which has the store key", badFile(headFile, file))
}

// BadFile is a file of a mirror that is not as it was written.
type BadFile struct {
	Path string
	Lost bool // otherwise it is altered
}

func badFile(path string, found stored) *BadFile { return &BadFile{path, found.version == ""} }

func (b *BadFile) Error() string {
	if b.Lost {
		return fmt.Sprintf("the mirror's %s is missing", b.Path)
	}
	return fmt.Sprintf("the mirror's %s was altered", b.Path)
}

func isBadFile(err error) bool {
	_, is := errors.AsType[*BadFile](err)
	return is
}
