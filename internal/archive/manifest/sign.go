package manifest

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"time"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/voidkeys/voidkeys/internal/wire"
	"github.com/voidkeys/voidkeys/sdk/go/client"
	"github.com/voidkeys/voidkeys/sdk/go/receiver"
)

// SignOptions say what [Editor.Sign] does beyond adding the files that the manifest lacks. Any other change
// is reported unless an option accepts it, so that damage or tampering is never sealed by routine.
type SignOptions struct {
	Name     string // the archive's; by default the last seal's, or the root's
	MaxSize  int64  // a larger file gets a line with no signature
	Receipts bool

	Verifier Verifier   // of the seal, and of the lines that an interrupted run has left
	Revoked  []wire.Key // whose withdrawn snapshots are not signed

	Changed       bool     // accept files that have changed
	ForgetMissing bool     // accept that files have gone
	Exclude       []string // patterns to remember; listed files that they fit are forgotten
	Include       []string // patterns to remember no longer
	Renew         bool     // check every signature, and replace those that are void
	SignAgain     bool     // even those that a token's withdrawal may have voided
}

// signing is one run of Sign.
type signing struct {
	*Editor
	SignOptions
	batcher
	server  *client.Client
	outcome Outcome

	barred   map[string]error // by SHA-256, the snapshots that get no signature
	reviewed map[string]bool  // the listed paths that have been reported as gone, or forgotten
	adopted  map[int]bool     // the lines after the seal that this run would have written too
}

// Sign brings the manifest up to date with the named files and those in the named folders, and seals it.
// A file that fails keeps the line that it had.
func (e *Editor) Sign(ctx context.Context, server *client.Client, names []string, options SignOptions) (Outcome, error) {
	s := &signing{
		Editor: e, SignOptions: options, server: server, batcher: newBatcher(),
		barred: withdrawnHashes(options.Revoked), reviewed: map[string]bool{}, adopted: map[int]bool{},
	}
	err := s.signAll(ctx, names)
	return s.outcome, err
}

func (s *signing) signAll(ctx context.Context, names []string) error {
	seal, err := s.begin(ctx, names)
	if err != nil {
		return err
	}
	starts, folders, err := s.pathsOf(names)
	if err != nil {
		return err
	}
	scope := s.scope().with(folders, s.Exclude, s.Include)
	if err := s.checkSignatures(ctx, seal != nil); err != nil {
		return err
	}
	if err := s.reviewListed(ctx, starts, scope); err != nil {
		return err
	}
	if err := s.addFiles(ctx, starts, scope); err != nil {
		return err
	}
	if err := s.dropStrays(); err != nil {
		return err
	}
	if s.standsFor(seal, scope) {
		s.outcome.Seal = seal
		return nil
	}
	line, err := s.newSeal(ctx, scope)
	if err == nil {
		err = s.append(line)
	}
	if err == nil {
		s.outcome.Seal, err = parseSeal(line)
	}
	return err
}

// begin finds what to build on. It returns the last seal if that is valid.
func (s *signing) begin(ctx context.Context, names []string) (*Seal, error) {
	if err := s.checkPin(); err != nil {
		return nil, err
	}
	seal, err := s.lastOrFirstSeal(ctx, names)
	if err := s.admit(err); err != nil {
		return nil, err
	}
	if err := s.prepareToAppend(); err != nil {
		return nil, err
	}
	if err != nil {
		s.takeTail()
	}
	return seal, s.findFiles()
}

func (s *signing) lastOrFirstSeal(ctx context.Context, names []string) (*Seal, error) {
	if s.file == nil {
		return s.sealEmpty(ctx, names)
	}
	seal, err := s.judgeSeal(ctx, s.Verifier)
	if s.options.Seal != "" && refusedAs(err, receiver.CodeRevokedKey) {
		return nil, nil //nolint:nilnil // The pin vouches for the lines above the seal, which its key no longer does.
	}
	return seal, err
}

// sealEmpty starts a manifest with a seal of nothing, on which a first run that is interrupted can go on.
func (s *signing) sealEmpty(ctx context.Context, names []string) (*Seal, error) {
	_, folders, err := s.pathsOf(names)
	if err != nil {
		return nil, err
	}
	line, err := s.newSeal(ctx, s.scope().with(folders, s.Exclude, s.Include))
	if err != nil {
		return nil, err
	}
	text, err := line.appendTo(nil)
	if err != nil {
		return nil, err
	}
	err = s.replace(func(w io.Writer) error {
		_, err := w.Write(text)
		return err
	})
	if err == nil {
		err = s.load()
	}
	if err != nil {
		return nil, err
	}
	return parseSeal(line)
}

// pathsOf returns the paths of the names, and those of them that are folders which the scope does not reach yet.
func (s *signing) pathsOf(names []string) (paths, folders []string, err error) {
	reached := setOf(s.scope().Folders)
	stored := s.newListings()
	for _, name := range names {
		path, err := s.pathOf(name, stored)
		switch {
		case err != nil:
			return nil, nil, fmt.Errorf("%s: %w", name, err)
		case !isFolder(s.locate(path)), isUnder(path, reached) && !s.hasLink(path):
		case !utf8.ValidString(path):
			return nil, nil, fmt.Errorf("%s: this name is not UTF-8; name the folder that holds it", name)
		default:
			folders = append(folders, path)
			reached[norm.NFC.String(path)] = true
		}
		paths = append(paths, path)
	}
	return paths, folders, nil
}

// standsFor reports whether a valid seal leaves nothing for a new one to say.
func (s *signing) standsFor(seal *Seal, scope Scope) bool {
	switch {
	case seal == nil, s.appended, len(s.adopted) > 0:
		return false
	case s.Receipts && s.seal.Receipt == "":
		return false // A seal that the ledger lacks cannot be recorded later.
	}
	return cmp.Or(s.Name, seal.Name) == seal.Name && seal.Contents == s.contents(scope)
}

// newSeal signs what this run holds to be current. It does not read the file, which someone else could have written.
func (s *signing) newSeal(ctx context.Context, scope Scope) (line Line, err error) {
	next := Statement{Name: filepath.Base(s.root), Time: time.Now().UTC().Truncate(time.Second), Contents: s.contents(scope)}
	if s.current != nil { // The manifest exists.
		next.Number = 1
	}
	if s.seal != nil {
		if last, err := parseSeal(s.seal.Line); err == nil {
			next.Name, next.Number = last.Name, last.Number+1
		}
	}
	next.Name = validText(cmp.Or(s.Name, next.Name))
	line.Scope = scope
	line.Statement, err = next.text()
	switch {
	case err != nil:
	case s.Receipts:
		line.Signature, line.Receipt, err = s.server.SealWithReceipt(ctx, []byte(line.Statement))
	default:
		line.Signature, err = s.server.Seal(ctx, []byte(line.Statement))
	}
	return line, err
}

// dropStrays removes the lines after the last seal that this run has not adopted, which the next would cover.
func (s *signing) dropStrays() error {
	if len(s.tail) == 0 || s.last-s.seal.number == len(s.adopted) {
		return nil
	}
	return s.rewriteWithout(func(number int) bool { return number > s.seal.number && number <= s.last && !s.adopted[number] })
}
