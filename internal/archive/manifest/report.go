package manifest

import "github.com/voidkeys/voidkeys/internal/archive/progress"

// Report hears how the work goes. Its functions are called one at a time.
type Report struct {
	Progress func(step string, done, total int64) // the total is 0 if it is not known
	Meter    *progress.Meter                      // may be nil
	Failure  func(path string, err error)
	Result   func(Result) // of each file that does not fail; may be nil
}

// Status is what became of a file.
type Status string

// The statuses.
const (
	Signed    Status = "signed"    // it got a signature
	Hashed    Status = "hashed"    // it got a line with none
	Unchanged Status = "unchanged" // its line stands
	Forgotten Status = "forgotten" // it is taken off the list
	Verified  Status = "verified"
	Unlisted  Status = "unlisted" // the seal does not cover it
	Excluded  Status = "excluded"
	Failed    Status = "failed"
)

// Result is what became of a file.
type Result struct {
	Path      string `json:"path"`
	PathBytes []byte `json:"pathBytes,omitzero"`
	Status    Status `json:"status"`
	Size      *int64 `json:"size,omitzero"`
	SHA256    string `json:"sha256,omitzero"`
	KeyID     string `json:"keyId,omitzero"`
	Reason    string `json:"reason,omitzero"`
}

// NewResult returns a result that says nothing of the file's content.
func NewResult(path string, status Status, reason string) Result {
	return resultOf(Line{}.at(path), status, reason)
}

func resultOf(l Line, status Status, reason string) Result {
	return Result{l.Path, l.PathBytes, status, l.Size, l.SHA256, l.Signature.KeyID, validText(reason)}
}

func (r Report) tell(result Result) {
	if r.Result != nil {
		r.Result(result)
	}
}

// Tally counts the files of a run.
type Tally struct {
	Done    int64 // signed, verified or given a receipt
	Skipped int64 // needed nothing
	Failed  int64
}

// Outcome is how signing or verifying ended.
type Outcome struct {
	Tally
	Unsigned  int64 // of those that are done, the files that only the seal covers
	Missing   int64 // of those that failed
	Unlisted  int64
	Excluded  int64 // a folder counts as one
	Forgotten int64

	Seal      *Seal
	SealFault error  // why there is no seal, if [Options.Unsealed] let the work go on
	Outside   string // the folder from which paths lead out of the root, if some do
}
