package ledger_test

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/store/db"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// datedCheckpoint has only what thinning reads: a ledger's name, and a cosignature's time.
func datedCheckpoint(name string, at time.Time) string {
	sig := make([]byte, 4+8+64)
	binary.BigEndian.PutUint64(sig[4:], uint64(at.Unix()))
	return name + "\n\n— w " + base64.StdEncoding.EncodeToString(sig) + "\n"
}

func TestThinningKeepsEachHoursLastCosignatureAndEveryLandmark(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, old := t.Context(), s.Store.Now().Add(-31*24*time.Hour).Truncate(time.Hour)
		const witnessLag = 7 * time.Minute // so by our clock, 80 comes after the revocation
		// Ten entries are cosigned every ten minutes: for three hours a month ago, and for one just now.
		for i := range int64(24) {
			at := old.Add(time.Duration(i) * 10 * time.Minute)
			c := ledger.Cosigned{Witness: "w", Size: 10 * (i + 1), ReceivedAt: at.Add(witnessLag), Checkpoint: datedCheckpoint("before", at)}
			if c.Size > 140 {
				c.Checkpoint = datedCheckpoint("restored", at)
			}
			if c.Size > 180 {
				c.ReceivedAt = c.ReceivedAt.Add(30 * 24 * time.Hour)
			}
			Must(0, s.Ledger.SaveCosigned(ctx, c))
		}
		s.SQL(`UPDATE cosignatures SET checkpoint = 'forged' WHERE size = 120`)
		landmarks := ledger.Landmarks{Sizes: []int64{25}, Times: []time.Time{{}, old.Add(75 * time.Minute)}}
		want := []int64{
			30,  // the first that holds the kept tree
			60,  // the last of its hour
			80,  // the last before the revocation
			110, // the last good one of its hour
			120, // left for the doctor to name
			140, // the last that the earlier ledger key checks
			180, 190, 200, 210, 220, 230, 240,
		}
		for range 2 { // as after a restart
			Must(s.Ledger.ThinCosigned(ctx, "w", 0, landmarks))
			got := Must(db.Strings(s.Store.DB().Direct(ctx), `SELECT CAST(size AS TEXT) FROM cosignatures ORDER BY cosignatures.size`))
			if !slices.EqualFunc(got, want, func(a string, b int64) bool { return a == fmt.Sprint(b) }) {
				t.Fatalf("the sizes left are %v, want %v", got, want)
			}
		}
	})
}
