package ledger

import (
	"context"
	"regexp"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/store/db"
)

// Filter narrows a list of signatures. Zero fields match everything, and both times are included.
type Filter struct {
	Actor  string    `query:"actor"`
	KeyID  string    `query:"keyId"`
	SHA256 string    `query:"sha256"`
	Since  time.Time `query:"since"`
	Until  time.Time `query:"until"`
}

// Listed is a signature's entry and its place.
type Listed struct {
	Index int64 `json:"index"`
	Entry
	Standing Standing `json:"standing"` // of the signature, which may have other entries
	// ActorName is for whoever shows the list to fill in, if the actor is a person. The ledger holds no names.
	ActorName string `json:"actorName,omitzero"`
}

var validDigest = regexp.MustCompile(`^([0-9a-fA-F]{12,64})?$`)

// Signatures lists a project's signatures, or every project's for acl.AllProjects.
func (l *Ledger) Signatures(ctx context.Context, caller acl.Caller, project string, f Filter, page db.Page) (db.List[Listed], error) {
	if err := caller.May(acl.Read, project); err != nil {
		return db.List[Listed]{}, err
	}
	if !validDigest.MatchString(f.SHA256) {
		return db.List[Listed]{}, acl.Invalid("sha256", "sha256 must be 64 hexadecimal digits, as sha256sum prints them, or at least the first 12")
	}
	wanted := selector{project: project, keyID: f.KeyID, actor: f.Actor}
	if project == acl.AllProjects {
		wanted.project = ""
	}
	read := l.callersReader(ctx)
	return db.Paginate(page, func(s Listed) int64 { return s.Index }, func(before int64, limit int) (found []Listed, err error) {
		var from, to int64
		err = read(func(v *view) (err error) {
			from, to, err = v.between(f.Since, f.Until)
			return err
		})
		if err == nil {
			found, err = search(read, wanted, strings.ToLower(f.SHA256), from, min(to, before), limit)
		}
		if err != nil || len(found) == 0 {
			return nil, err
		}
		return found, read(func(v *view) error { return l.setStandings(v, found) })
	})
}

// between returns the range of the entries from one time to another. Either may be zero.
func (v *view) between(since, until time.Time) (from, to int64, err error) {
	to = v.head.size
	if !since.IsZero() {
		from, err = v.sizeAt(since.Truncate(time.Millisecond).Add(-time.Nanosecond))
	}
	if !until.IsZero() && err == nil {
		to, err = v.sizeAt(until)
	}
	return from, to, err
}

// sizeAt returns the number of entries that were recorded up to and including a time.
func (v *view) sizeAt(t time.Time) (_ int64, err error) {
	if !t.Before(v.head.lastAt) {
		return v.head.size, nil
	}
	last := formatTime(t)
	size := sort.Search(int(v.head.size), func(index int) bool {
		var found leaf
		if err == nil {
			found, err = v.leaf(int64(index))
		}
		return found.At > last
	})
	return int64(size), err
}

// search returns the last entries in a range that a selector matches and whose digests begin in some way, newest first.
func search(read reader, wanted selector, digest string, from, to int64, limit int) (found []Listed, err error) {
	take := func(s Listed) error {
		if wanted.matches(&s.Entry) && strings.HasPrefix(s.SHA256, digest) {
			found = append(found, s)
		}
		if len(found) == limit {
			return errEnough
		}
		return nil
	}
	if digest == "" {
		w := walk{from: from, to: to, backward: true, of: typeSnapshot, settle: wanted.isAbsent(), visit: each(take)}
		err = w.run(read)
		return found, err
	}
	indexes, err := read.placesOf([]string{digest}, from, to)
	if err == nil {
		slices.Reverse(indexes)
		err = read.eachAt(indexes, take)
	}
	return found, err
}
