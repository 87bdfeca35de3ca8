package manifest

import (
	"errors"
	"io/fs"
	"iter"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// rememberedNames bounds the memory of listings, apart from the folders that are in use.
const rememberedNames = 100_000

// listings finds files by reading their folders. Asking for a name would not do, since some file systems
// answer for any name that is like it.
type listings struct {
	*tree
	folders map[string]map[string][]string // a folder, a folded name, and the names that fold to it
	count   int
}

func (t *tree) newListings() *listings {
	return &listings{tree: t, folders: map[string]map[string][]string{}}
}

func fold(name string) string { return strings.ToLower(norm.NFC.String(name)) }

// alike returns the paths that exist, and differ from one at most in case and Unicode form.
func (l *listings) alike(file string) (found []string) {
	parent, name := path.Dir(file), path.Base(file)
	if file == l.base || file == parent || name == ".." {
		return []string{file}
	}
	for _, folder := range l.alike(parent) {
		names, err := l.list(folder)
		if err != nil && !errors.Is(fileError(err), ErrMissing) {
			found = append(found, path.Join(folder, name)) // Opening it will tell.
		}
		for _, name := range names[fold(name)] {
			found = append(found, path.Join(folder, name))
		}
	}
	return found
}

// asStored returns a path as its folders spell it. macOS and Windows also answer to other spellings, which a copy elsewhere would not.
func (l *listings) asStored(file string) string {
	alike := l.alike(file)
	if slices.Contains(alike, file) {
		return file
	}
	for _, other := range alike {
		if sameFile(l.locate(other), l.locate(file)) {
			return other
		}
	}
	return file
}

func (l *listings) list(folder string) (map[string][]string, error) {
	if names, known := l.folders[folder]; known {
		return names, nil
	}
	entries, err := os.ReadDir(l.locate(folder))
	if err != nil {
		return nil, err
	}
	if l.count > rememberedNames {
		l.count = 0
		for other := range l.folders {
			if !isWithin(folder, other) {
				delete(l.folders, other)
			}
		}
	}
	names := make(map[string][]string, len(entries))
	for _, entry := range entries {
		folded := fold(entry.Name())
		names[folded] = append(names[folded], entry.Name())
	}
	l.folders[folder] = names
	l.count += len(entries)
	return names, nil
}

var errExcluded = errors.New("excluded")

// walk gives, once each, the paths of the files at or under some paths, apart from the manifest's own.
// A path that is excluded and not listed comes with errExcluded, and a folder that cannot be read with its
// fault. A link to a folder, which could lead in a circle, is followed only if the scope names it.
func (m *Manifest) walk(starts []string, scope Scope) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		w := walker{Manifest: m, exclude: patternsOf(scope.Exclude), yield: yield, isOwn: m.ownFiles(), named: setOf(scope.Folders), walked: map[string]bool{}}
		for _, start := range starts {
			w.walked[start] = false
		}
		for _, start := range starts {
			if !w.visit(start, isFolder(m.locate(start))) {
				return
			}
		}
	}
}

type walker struct {
	*Manifest
	exclude patterns
	yield   func(string, error) bool
	isOwn   func(name string) bool
	named   map[string]bool // the scope's folders
	walked  map[string]bool // of each start, since one may lie under another
}

func (w walker) visit(file string, folder bool) (more bool) {
	if walked, isStart := w.walked[file]; walked {
		return true
	} else if isStart {
		w.walked[file] = true
	}
	switch {
	case w.isOwn(w.locate(file)):
		return true
	case w.exclude.fit(file) && w.current[keyOf(w.listed(file))] == nil:
		return w.yield(file, errExcluded)
	case !folder:
		return w.yield(file, nil)
	}
	entries, err := os.ReadDir(w.locate(file))
	if err != nil && !w.yield(file, fileError(err)) {
		return false
	}
	for _, entry := range entries {
		inner := path.Join(file, entry.Name())
		if leadsOut(inner) && w.locate(inner) == w.root {
			inner = w.base // From outside, the walk has come to the root, whose files have shorter paths.
		}
		if !w.visit(inner, entry.IsDir() || w.follows(inner, entry)) {
			return false
		}
	}
	return true
}

func (w walker) follows(file string, entry fs.DirEntry) bool {
	return !entry.Type().IsRegular() && w.named[norm.NFC.String(file)] && isFolder(w.locate(file))
}

// ownFiles returns a test for the manifest, the link by which it was named, and what an [Editor] keeps beside it.
func (m *Manifest) ownFiles() func(name string) bool {
	target, _ := realPath(m.name)
	named, _ := os.Lstat(m.name)
	self, _ := os.Lstat(target)
	lock, _ := os.Lstat(target + lockEnding)
	partial, _ := os.Lstat(target + partialEnding)
	return func(name string) bool {
		info, err := os.Lstat(name)
		if err != nil || info.IsDir() {
			return false
		}
		return os.SameFile(info, named) || os.SameFile(info, self) || os.SameFile(info, partial) || os.SameFile(info, lock) && info.Size() == 0
	}
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}
