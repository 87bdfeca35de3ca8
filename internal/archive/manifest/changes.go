package manifest

import (
	"context"
	"errors"
	"os"
	"path"
	"slices"

	"github.com/voidkeys/voidkeys/internal/wire"
)

// reviewListed deals with the listed files that the walk will not come to: those that have gone, and those that
// are excluded. Only this run's own patterns take a file off the list, since no default may hide a change.
func (s *signing) reviewListed(ctx context.Context, starts []string, scope Scope) error {
	named := setOf(starts)
	excluded, excludedNow := patternsOf(scope.Exclude), patternsOf(s.Exclude)
	var forgotten []Line
	err := s.eachCurrent(func(r row, _ *entry) {
		file := s.withSlashes(r.path)
		name, fault := s.fileOf(r.path)
		if fault == nil {
			fault = goneFrom(name)
		}
		switch {
		case excludedNow.fit(file), s.ForgetMissing && errors.Is(fault, ErrMissing) && isUnder(file, named):
			forgotten = append(forgotten, Line{Forgotten: true}.at(r.path))
			delete(s.current, keyOf(r.path))
		case !isUnder(file, named):
			return
		case fault != nil:
			s.fail(&s.outcome, r.path, fault)
		case excluded.fit(path.Dir(file)):
			if _, fault := s.read(ctx, r); fault != nil {
				s.fail(&s.outcome, r.path, fault)
			}
			return
		default:
			return
		}
		s.reviewed[file] = true
	})
	if err != nil {
		return err
	}
	for _, line := range forgotten {
		s.outcome.Forgotten++
		s.report.tell(resultOf(line, Forgotten, ""))
	}
	return s.append(forgotten...)
}

// goneFrom returns ErrMissing if a folder has taken a file's place.
func goneFrom(name string) error {
	info, err := os.Lstat(name)
	if err == nil && info.IsDir() {
		return ErrMissing
	}
	return nil
}

func (s *signing) addFiles(ctx context.Context, starts []string, scope Scope) error {
	s.startMeter(starts, scope)
	for file, fault := range s.walk(starts, scope) {
		if fault == nil {
			fault = s.consider(ctx, file)
			s.report.Meter.File()
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(fault, ErrMissing) && s.reviewed[file]:
		case errors.Is(fault, errExcluded):
			s.outcome.Excluded++
			reason := ""
			if slices.Contains(starts, file) {
				reason = "left out, since an exclusion fits it"
			}
			s.report.tell(NewResult(file, Excluded, reason))
		case fault != nil:
			s.fail(&s.outcome, file, fault)
		}
		if s.isFull() {
			if err := s.flush(ctx); err != nil {
				return err
			}
		}
	}
	return s.flush(ctx)
}

// startMeter counts the work, which takes a walk of its own, only if somebody watches.
func (s *signing) startMeter(starts []string, scope Scope) {
	if s.report.Meter == nil {
		return
	}
	var files, size int64
	for file, fault := range s.walk(starts, scope) {
		if fault != nil {
			continue
		}
		files++
		if info, err := statFile(s.locate(file)); err == nil {
			size += info.Size()
		}
	}
	s.report.Meter.Start("Signing", files, size)
}

// consider gives a file the line that it needs, and returns its fault if it cannot have one.
func (s *signing) consider(ctx context.Context, file string) error {
	path := s.listed(file)
	known := s.current[keyOf(path)]
	if known != nil && known.absent {
		return ErrMissing
	}
	line, content, err := s.describe(ctx, s.locate(file), known)
	if err != nil {
		return err
	}
	next := waiting{path: path, line: line.at(path), content: content}
	record := recordOf(path, line)
	next.listed = known != nil && known.record == record
	// The server signs the text of a seal only as a seal.
	signable := len(content) > 0 && !wire.IsSeal(content)
	stands := next.listed && !known.refused && (known.signed || !signable)
	left := s.tail[keyOf(path)]

	switch barred := s.barred[line.SHA256]; {
	case known != nil && !next.listed && !s.Changed:
		return ErrChanged
	case barred != nil && (!stands || errors.Is(barred, ErrWithdrawn)):
		return barred
	case stands:
		s.skip(next.line, "")
	case left != nil && left.good && left.record == record:
		s.current[keyOf(path)], s.adopted[left.number] = left, true
		s.skip(next.line, "")
	case !signable:
		next.content, next.listed = nil, false
		s.queue(next)
	default:
		next.listed = next.listed && !known.signed
		s.queue(next)
	}
	return nil
}

func (s *signing) skip(line Line, reason string) {
	s.outcome.Skipped++
	s.report.tell(resultOf(line, Unchanged, reason))
}

// describe follows a link to a file, so that a copy verifies whether it keeps the link or the bytes.
func (s *signing) describe(ctx context.Context, name string, known *entry) (Line, []byte, error) {
	link, isLink := describeLink(name)
	if isLink && (known != nil && known.link || sameFile(name, s.target)) {
		return link, nil, nil
	}
	line, content, err := s.describeFile(ctx, name, s.MaxSize)
	if isLink && (errors.Is(err, ErrMissing) || errors.Is(err, errFolder)) {
		return link, nil, nil
	}
	return line, content, err
}
