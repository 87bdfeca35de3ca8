package backup_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"iter"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/store/backup"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

func TestWrongFileIsRefusedAfterItsFirstBytes(t *testing.T) {
	const size = 8 << 20
	for start, phrase := range map[string]string{"": "not a backup", "\x1f\x8b": "gunzip", "SQLite format 3": "SQLite store"} {
		for _, filler := range []string{"x", "\x00", "\n"} {
			file := strings.NewReader(start + strings.Repeat(filler, size))
			_, err := backup.NewReader(file)
			if read := size - file.Len(); err == nil || read > size/32 || filler != "\n" && !strings.Contains(err.Error(), phrase) {
				t.Errorf("%q and then %q: got %v after %d bytes", start, filler, err, read)
			}
		}
	}
}

// BenchmarkRead should show the same speed for each size of event.
func BenchmarkRead(b *testing.B) {
	const total = 32 << 20
	for _, size := range []int{32 << 10, 1 << 20, 16 << 20} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			var saved bytes.Buffer
			err := backup.Write(&saved, backup.Header{WrappedBy: "test", WrappedKey: []byte{1}}, sha256.New(), func(write func(db.Row) error) (err error) {
				for i := 0; i < total/size && err == nil; i++ {
					err = write(db.Row{Table: "events", Values: map[string]any{"snapshot": make([]byte, size)}})
				}
				return err
			})
			b.SetBytes(total)
			for b.Loop() && err == nil {
				var r *backup.Reader
				if r, err = backup.NewReader(bytes.NewReader(saved.Bytes())); err == nil {
					err = r.Load(sha256.New(), func(iter.Seq2[db.Row, error]) error { return nil })
				}
			}
			if err != nil {
				b.Fatal(err)
			}
		})
	}
}
