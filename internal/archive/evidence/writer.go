package evidence

import (
	"bufio"
	"cmp"
	"encoding/pem"
	"io"

	"github.com/go-json-experiment/json"
)

// preface is for whoever finds the file. Readers skip it.
const preface = `This is voidkeys evidence. It shows that certain documents were signed, and
when, but does not hold them. Keep it with them. To check one, run

    voidkeys verify --evidence THIS-FILE --ledger-key KEY DOCUMENT

with a key that you had from the signer, and not from this file.
Each block is base64, of JSON or of a c2sp.org/tlog-checkpoint.

`

// Writer writes a file a block at a time. Its first error is kept for Flush.
type Writer struct {
	out     *bufio.Writer
	err     error
	written map[string]bool // the checkpoints
}

// NewWriter begins a file. It sets the header's version.
func NewWriter(out io.Writer, header Header) *Writer {
	w := &Writer{out: bufio.NewWriterSize(out, 64<<10), written: map[string]bool{}}
	_, w.err = w.out.WriteString(preface)
	header.Version = Version
	w.writeJSON(labelHeader, header)
	return w
}

// Checkpoint writes a signed note, unless the file has it already.
func (w *Writer) Checkpoint(note []byte) {
	if !w.written[string(note)] {
		w.written[string(note)] = true
		w.write(labelCheckpoint, note)
	}
}

// List writes a key list.
func (w *Writer) List(l List) { w.writeJSON(labelList, l) }

// Signed writes a signature.
func (w *Writer) Signed(s Signed) { w.writeJSON(labelSigned, s) }

// Flush ends the file.
func (w *Writer) Flush() error { return cmp.Or(w.err, w.out.Flush()) }

func (w *Writer) writeJSON(label string, value any) {
	body, err := json.Marshal(value)
	w.err = cmp.Or(w.err, err)
	w.write(label, body)
}

func (w *Writer) write(label string, body []byte) {
	w.err = cmp.Or(w.err, pem.Encode(w.out, &pem.Block{Type: label, Bytes: body}))
}
