package restore

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/recovery/report"
	"github.com/voidkeys/voidkeys/internal/store"
)

// A restore can be killed between its commit and its report. So its audit record has the report, and says what it was given.
const (
	detailGiven  = "given"
	detailReport = "report"
	detailSerial = "serial"
	// detailMirrored is the size in the mirror's checkpoint, which the servers of the old database may go on writing.
	detailMirrored = "mirrorSize"
)

// given returns a digest of what the job restores from. The mirror's content is left out, since servers go on writing it.
func (j Job) given() string {
	digest := sha256.New()
	if j.From != nil {
		h := j.From.Header
		_, _ = fmt.Fprintln(digest, h.Serial, h.CreatedAt.Unix(), hex.EncodeToString(h.WrappedKey))
	}
	_, _ = fmt.Fprintln(digest, j.Mirror != nil, j.Current, j.LedgerName)
	for _, list := range j.Lists {
		digest.Write(list.List.JSON())
	}
	return hex.EncodeToString(digest.Sum(nil))
}

func (r *run) remember(detail store.Detail) error {
	text, err := json.Marshal(r.Report)
	detail[detailGiven], detail[detailReport], detail[detailSerial] = r.given(), string(text), strconv.FormatInt(r.change.Serial, 10)
	detail[detailMirrored] = strconv.FormatInt(r.mirrorSize, 10)
	return err
}

// Earlier is a restore that has been done.
type Earlier struct {
	Report    report.Report
	Untouched bool // the store has had no change since

	mirrorSize int64
}

// Outgrown reports whether a mirror has gained entries since the restore read it.
func (e *Earlier) Outgrown(mirror *ledger.Source) bool {
	_, tree, err := mirror.Checkpoint()
	return err == nil && tree.N > e.mirrorSize
}

// Done returns the store's last restore if that was this very job, or else nil.
func (j Job) Done(tx *store.Tx) (*Earlier, error) {
	records, err := store.RecordsOf(tx, 0, store.ActionRestored)
	if err != nil || len(records) == 0 || records[len(records)-1].Detail[detailGiven] != j.given() {
		return nil, err
	}
	record, earlier := records[len(records)-1], new(Earlier)
	if err := json.Unmarshal([]byte(record.Detail[detailReport]), &earlier.Report); err != nil {
		return nil, err
	}
	earlier.Report.Warn("This restore was already done at %s. That was its report, and nothing has been changed now.", report.Time(record.At))
	earlier.mirrorSize, _ = strconv.ParseInt(record.Detail[detailMirrored], 10, 64)
	position, err := store.ReadPosition(tx)
	earlier.Untouched = strconv.FormatInt(position.Serial, 10) == record.Detail[detailSerial]
	return earlier, err
}
