package textfile_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/voidkeys/voidkeys/internal/wire/textfile"
)

func inUTF16(order binary.AppendByteOrder, text string) (b []byte) {
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		b = order.AppendUint16(b, unit)
	}
	return b
}

func FuzzTextIsTheSameHoweverItWasSavedOrRead(f *testing.F) {
	for _, seed := range []string{"", "a", " token\r\n", "Smörgås 東京 🙂\x00", "\xef\xbb", "\xff\xfea", "\xfe\xff\xd8\x00", "a\xffb"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		files := [][]byte{[]byte(text)}
		isText := utf8.ValidString(text) && !strings.HasPrefix(text, "\ufeff")
		if isText {
			files = append(files, []byte("\ufeff"+text+"\r\n"), inUTF16(binary.LittleEndian, text), inUTF16(binary.BigEndian, text))
		}
		for _, file := range files {
			whole, err := textfile.Decode(file)
			if isText && (err != nil || string(whole) != strings.TrimSpace(text)) {
				t.Errorf("%q is decoded as %q (%v)", file, whole, err)
			}
			streamed, streamErr := io.ReadAll(textfile.NewReader(iotest.OneByteReader(bytes.NewReader(file))))
			if (err == nil) != (streamErr == nil) || !bytes.Equal(bytes.TrimSpace(streamed), whole) {
				t.Errorf("%q is %q (%v) when whole, and %q (%v) byte by byte", file, whole, err, streamed, streamErr)
			}
		}
	})
}
