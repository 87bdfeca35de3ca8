package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/voidkeys/voidkeys/internal/archive/manifest"
)

// failureReport shows progress, and writes one line for each failure.
func (c *console) failureReport(to io.Writer) manifest.Report {
	report := c.fileReport(to, false, nil)
	report.Result = nil
	return report
}

// fileReport also shows what else needs saying of a file or, as JSON, what became of every one.
func (c *console) fileReport(to io.Writer, asJSON bool, cures cures) manifest.Report {
	result := func(r manifest.Result) {
		switch {
		case asJSON:
			_ = c.json(r)
		case r.Reason != "":
			path := r.Path
			if r.PathBytes != nil {
				path = strings.Trim(fmt.Sprintf("%q", r.PathBytes), `"`)
			}
			reason := strings.ReplaceAll(r.Reason, "\n", "; ")
			_ = c.write(to, printable(path+": "+reason)+"\n")
		}
	}
	failure := func(path string, err error) {
		result(manifest.NewResult(path, manifest.Failed, cures.add(err, "; ").Error()))
	}
	return manifest.Report{Progress: c.progress, Meter: c.meter, Failure: failure, Result: result}
}

// outcomeLines name the seal, and count the files that were out of the ordinary.
func outcomeLines(o manifest.Outcome) (lines text) {
	if s := o.Seal; s != nil {
		lines.add("seal: %q, number %d, made at %s by the signer's clock, digest %s", s.Name, s.Number, stamp(s.Time), s.Digest)
	}
	if o.SealFault != nil {
		reason, _, _ := strings.Cut(o.SealFault.Error(), "\n")
		lines.add("seal: none, so files may have been dropped or swapped; %s", reason)
	}
	if o.Outside != "" {
		lines.add("outside: paths lead out of %s, and were followed; to check a copy, give it as --root", o.Outside)
	}
	count := func(format string, n int64) {
		if n > 0 {
			lines.add(format, n)
		}
	}
	count("by the seal alone: %d of them, with no signature of their own", o.Unsigned)
	count("forgotten: %d", o.Forgotten)
	count("unlisted: %d, named above", o.Unlisted)
	count("excluded: %d, which --json names", o.Excluded)
	return lines
}

// totals is the last line of JSON.
type totals struct {
	Passed    int64          `json:"passed"`
	Failed    int64          `json:"failed"`
	Unlisted  int64          `json:"unlisted"`
	Excluded  int64          `json:"excluded"`
	Forgotten int64          `json:"forgotten"`
	Seal      *manifest.Seal `json:"seal"`
	Verdict   []string       `json:"verdict,omitempty"`
}

func totalsOf(o manifest.Outcome, verdict []string) totals {
	return totals{o.Done + o.Skipped, o.Failed, o.Unlisted, o.Excluded, o.Forgotten, o.Seal, verdict}
}
