package main

import (
	"fmt"
	"strings"

	"github.com/voidkeys/voidkeys/internal/archive/manifest"
)

// manifestReport shows progress, and gives each failure one line through show. Call done before anything else is written.
func (c *console) manifestReport(show func(line string)) (report manifest.Report, done func()) {
	report, done = c.fileReport(false, nil, show)
	report.Result = nil
	return report, done
}

// fileReport also shows what else needs saying of a file or, as JSON, what became of every one.
func (c *console) fileReport(asJSON bool, cures cures, show func(line string)) (report manifest.Report, done func()) {
	tell, endLine := c.progress()
	meter := c.meter()
	done = func() {
		endLine()
		meter.Clear()
	}
	result := func(r manifest.Result) {
		switch {
		case asJSON:
			done()
			_ = c.json(r)
		case r.Reason != "":
			path := r.Path
			if r.PathBytes != nil {
				path = strings.Trim(fmt.Sprintf("%q", r.PathBytes), `"`)
			}
			done()
			show(path + ": " + strings.ReplaceAll(r.Reason, "\n", "; "))
		}
	}
	failure := func(path string, err error) {
		result(manifest.NewResult(path, manifest.Failed, cures.add(err, "; ").Error()))
	}
	return manifest.Report{Progress: tell, Meter: meter, Failure: failure, Result: result}, done
}

// outcomeLines name the seal, and count the files that were out of the ordinary.
func outcomeLines(o manifest.Outcome) (lines []string) {
	if s := o.Seal; s != nil {
		lines = append(lines, fmt.Sprintf("seal: %q, number %d, made at %s by the signer's clock, digest %s", s.Name, s.Number, stamp(s.Time), s.Digest))
	}
	if o.SealFault != nil {
		reason, _, _ := strings.Cut(o.SealFault.Error(), "\n")
		lines = append(lines, "seal: none, so files may have been dropped or swapped; "+reason)
	}
	if o.Outside != "" {
		lines = append(lines, fmt.Sprintf("outside: paths lead out of %s, and were followed; to check a copy, give it as --root", o.Outside))
	}
	count := func(format string, n int64) {
		if n > 0 {
			lines = append(lines, fmt.Sprintf(format, n))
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
