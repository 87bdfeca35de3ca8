package verify

import (
	"bytes"
	"fmt"
)

// mismatch is the error of a snapshot that is not the one that was signed. No editor alters one inside a body.
func (c Claim) mismatch(err error, verify func(original []byte) error) error {
	if !c.FromBody {
		err = fmt.Errorf("%w\n%s", err, explainMismatch(c.Snapshot, verify))
	}
	return withName(c.name, err)
}

// explainMismatch looks for the change that an editor or a checkout made to a signed file. What it
// finds is only a hint: the file as it stands is still not the one that was signed.
func explainMismatch(snapshot []byte, verify func(original []byte) error) string {
	lf, crlf := []byte("\n"), []byte("\r\n")
	unix := bytes.ReplaceAll(snapshot, crlf, lf)
	for _, guess := range []struct {
		change   string
		original []byte
	}{
		{"its line endings were changed from LF to CRLF", unix},
		{"its line endings were changed from CRLF to LF", bytes.ReplaceAll(unix, lf, crlf)},
		{"a line ending was added at its end", bytes.TrimRight(snapshot, "\r\n")},
		{"the line ending at its end was removed", append(bytes.Clone(snapshot), '\n')},
		{"a byte order mark was added", bytes.TrimPrefix(snapshot, []byte("\uFEFF"))},
	} {
		if verify(guess.original) == nil {
			return "after the file was signed, " + guess.change + "; get a copy with the original bytes"
		}
	}
	return "a signature covers exact bytes; check that it is this file's, and that no editor or checkout changed the line endings or the encoding"
}
