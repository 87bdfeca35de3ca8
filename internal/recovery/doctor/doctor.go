// Package doctor says whether recovery would work. It only reads, and goes on after a check that fails.
//
// The store keeps no note of backups or of saved checkpoints, since a note would outlive the file. The doctor
// is told where they are, and reads them.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/recovery/mirror"
	"github.com/voidkeys/voidkeys/internal/store"
	"github.com/voidkeys/voidkeys/internal/store/wrap"
)

// Status is how a check came out.
type Status string

// A warning is of something that could not be checked, or that makes recovery worse without preventing it.
const (
	OK      Status = "ok"
	Warning Status = "warn"
	Failure Status = "FAIL"
)

// Finding is one result of a check. A check that finds several faults has one for each.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Cure   string `json:"cure,omitzero"` // empty if all is well, or the detail names it
}

// Report is the findings, in the order of the checks.
type Report struct {
	Healthy  bool      `json:"healthy"` // nothing failed
	Findings []Finding `json:"findings"`
}

// Options says what there is besides the store.
type Options struct {
	Mirror       *mirror.Place // nil for none
	Backup       string        // a backup, or a folder of them
	Checkpoint   string        // a saved checkpoint, or a folder of them
	MaxStoreSize int64         // 0 for no limit but the disk
}

// Subject is an open store.
type Subject struct {
	Store    *store.Store
	Ledger   *ledger.Ledger
	Wrappers *wrap.Set
}

type exam struct {
	Subject
	Options
}

var checks = []struct {
	name string
	run  func(exam, context.Context) []Finding
}{
	{"wrapping-key", exam.wrappingKey},
	{"clock", exam.clock},
	{"room", exam.room},
	{"rows", exam.rows},
	{"ledger", exam.ledger},
	{"rollback", exam.rollback},
	{"suspension", exam.suspension},
	{"mirror", exam.mirror},
	{"backup", exam.backup},
	{"checkpoint", exam.checkpoint},
	{"rotation", exam.rotation},
}

// Examine makes every check.
func Examine(ctx context.Context, s Subject, o Options) Report {
	var findings []Finding
	for _, check := range checks {
		for _, finding := range check.run(exam{s, o}, ctx) {
			finding.Check = check.name
			findings = append(findings, finding)
		}
	}
	failed := slices.ContainsFunc(findings, func(f Finding) bool { return f.Status == Failure })
	return Report{Healthy: !failed, Findings: findings}
}

// Unopened is the report on a store that cannot be opened. Every check needs the store key.
func Unopened(err error) Report {
	return Report{Findings: []Finding{{
		Check: "store", Status: Failure, Detail: err.Error(),
		Cure: `if the database is lost, run "voidkeys restore"; if the wrapping key is, "voidkeys rebuild"`,
	}}}
}

func passed(format string, args ...any) []Finding {
	return []Finding{{Status: OK, Detail: fmt.Sprintf(format, args...)}}
}

func warned(cure, format string, args ...any) []Finding {
	return []Finding{{Status: Warning, Detail: fmt.Sprintf(format, args...), Cure: cure}}
}

func failed(cure, format string, args ...any) []Finding {
	return []Finding{{Status: Failure, Detail: fmt.Sprintf(format, args...), Cure: cure}}
}

// faults gives a failure for each error. A refusal names its own cure.
func faults(cure string, errs ...error) (findings []Finding) {
	for _, err := range errs {
		finding := Finding{Status: Failure, Detail: err.Error()}
		if acl.CodeOf(err) != acl.IntegrityFailure {
			finding.Cure = cure
		}
		findings = append(findings, finding)
	}
	return findings
}

// unfinished is the result of a check that the database did not let finish.
func unfinished(err error) []Finding { return faults("check the database, and try again", err) }

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
