package manifest

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// ErrOutside is the fault of a path that leads out of the root. Such a path would lead from a copy of
// the archive back to the original.
var ErrOutside = errors.New("outside the folder where the manifest's paths start")

// tree is where a manifest's paths lead on this computer. Each file stands for one path at most.
type tree struct {
	given string // the root, as it was named
	root  string // absolute, with links resolved
	// base is the path of the root. It is "." unless a root is given for a manifest of format 2 whose paths all lead out.
	base    string
	leadOut bool // some listed path does

	spelt    map[string]string // a listed path to its file's, where they differ
	listedAs map[string]string // the reverse
	faults   map[string]error  // of listed paths, where there is more to say than that they are missing
}

func leadsOut(file string) bool {
	return file == ".." || strings.HasPrefix(file, "../") || path.IsAbs(file) || filepath.IsAbs(file)
}

func isFolder(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

// locate returns the name that a path has on this computer, spelt as it is given.
func (t *tree) locate(file string) string {
	if t.base != "." {
		file = "./" + strings.TrimPrefix(file, t.base)
	}
	name := filepath.FromSlash(file)
	if filepath.IsAbs(name) && !isShareOrDevice(name) {
		return name
	}
	return filepath.Join(t.root, name)
}

// isShareOrDevice is true on Windows of a name such as \\host\share. Merely to look at it would offer that host the user's credentials.
func isShareOrDevice(name string) bool { return len(filepath.VolumeName(name)) > len("C:") }

// hasLink reports whether the way from the root to a path goes through a link.
func (t *tree) hasLink(file string) bool {
	target, err := realPath(t.locate(file))
	return err != nil || target != t.locate(file)
}

// listed returns the path under which a file is listed, or would be.
func (t *tree) listed(file string) string {
	if listed, differs := t.listedAs[file]; differs {
		return listed
	}
	return file
}

// fileOf returns the name of the file that stands for a path.
func (m *Manifest) fileOf(listed string) (string, error) {
	if fault := m.faults[listed]; fault != nil {
		return "", fault
	}
	if e := m.current[keyOf(listed)]; e != nil && e.absent {
		return "", ErrMissing
	}
	if file, differs := m.spelt[listed]; differs {
		return m.locate(file), nil
	}
	if m.options.Root != "" && !isWithin(listed, m.base) {
		return "", ErrOutside
	}
	return m.locate(listed), nil
}

// findFiles gives each current path its file.
func (m *Manifest) findFiles() error {
	if err := m.findBase(); err != nil {
		return err
	}
	m.spelt, m.listedAs, m.faults = map[string]string{}, map[string]string{}, map[string]error{}
	names := m.newListings()
	return m.eachCurrent(func(r row, e *entry) {
		file, fault := m.choose(r.path, names)
		e.absent = errors.Is(fault, ErrMissing)
		switch {
		case fault == ErrMissing: //nolint:errorlint // The entry says as much.
		case fault != nil:
			m.faults[r.path] = fault
		case file != r.path:
			m.spelt[r.path], m.listedAs[file] = file, r.path
		}
	})
}

// findBase lets a root stand for the deepest folder that holds all the paths, if they all lead out.
func (m *Manifest) findBase() error {
	var common string
	hold := func(folder string) {
		if common == "" {
			common = folder
		}
		for !isWithin(folder, common) && common != path.Dir(common) {
			common = path.Dir(common)
		}
		m.leadOut = m.leadOut || leadsOut(folder)
	}
	err := m.eachCurrent(func(r row, _ *entry) { hold(path.Dir(m.withSlashes(r.path))) })
	for _, folder := range m.scope().Folders {
		hold(folder)
	}
	if m.options.Root != "" && leadsOut(common) {
		m.base = common
	}
	return err
}

// withSlashes takes a backslash for the separator of Windows, unless a file has one in its name.
func (t *tree) withSlashes(file string) string {
	if !strings.Contains(file, `\`) {
		return file
	}
	if _, err := os.Lstat(t.locate(file)); err == nil {
		return path.Clean(filepath.ToSlash(file))
	}
	return path.Clean(strings.ReplaceAll(file, `\`, "/"))
}

// choose returns the path of the file that stands for a listed one. A copy through macOS may store an
// accented letter as two characters, and a manifest from Windows may have backslashes. A file that is
// listed itself, or stands for another path, is never taken, so one of two such twins cannot hide that the
// other is lost. Case counts, unless the file system itself ignores it.
func (m *Manifest) choose(listed string, names *listings) (string, error) {
	slashed := m.withSlashes(listed)
	if m.options.Root != "" && !isWithin(slashed, m.base) {
		return "", ErrOutside
	}
	alike := names.alike(listed)
	if slices.Contains(alike, listed) {
		return listed, nil
	}
	if slashed != listed {
		alike = append(alike, names.alike(slashed)...)
	}
	fault := ErrMissing
	for _, file := range alike {
		if m.current[keyOf(m.listed(file))] != nil {
			continue
		}
		_, err := os.Lstat(m.locate(listed))
		if err == nil || sameText(file, listed) || sameText(file, slashed) {
			return file, nil
		}
		fault = fmt.Errorf("%w, though there is %s, which differs in case", ErrMissing, file)
	}
	return "", fault
}

func sameText(a, b string) bool { return norm.NFC.String(a) == norm.NFC.String(b) }

// pathOf returns the path of a file or folder. One inside the root keeps the links in its name, so that
// the archive can be moved.
func (m *Manifest) pathOf(name string, names *listings) (string, error) {
	relative, err := filepath.Rel(m.given, name)
	if err != nil || !filepath.IsLocal(relative) {
		relative, err = m.fromRoot(name)
	}
	switch {
	case err != nil:
		return "", fileError(err)
	case !filepath.IsLocal(relative) && (!m.leadOut || m.options.Root != ""):
		return "", ErrOutside
	}
	return names.asStored(path.Join(m.base, filepath.ToSlash(relative))), nil
}

// fromRoot follows the links in a name, and the last only if that leads into the root.
func (t *tree) fromRoot(name string) (string, error) {
	parent, err := realPath(filepath.Dir(filepath.Clean(name)))
	if err != nil {
		return "", err
	}
	relative, err := filepath.Rel(t.root, filepath.Join(parent, filepath.Base(name)))
	if target, failed := realPath(name); failed == nil && !filepath.IsLocal(relative) {
		if inside, failed := filepath.Rel(t.root, target); failed == nil && filepath.IsLocal(inside) {
			return inside, nil
		}
	}
	if err != nil {
		return "", ErrOutside // It is on another drive.
	}
	return relative, nil
}

// realPath returns an absolute path with no links, from which ".." leads where the system would go.
func realPath(name string) (string, error) {
	if runtime.GOOS == "windows" { // where \a and C:a do not start at the working folder, and ".." is undone first
		absolute, err := filepath.Abs(name)
		if err != nil {
			return "", err
		}
		name = absolute
	}
	if !filepath.IsAbs(name) {
		here, err := os.Getwd()
		if err != nil {
			return "", err
		}
		name = here + string(filepath.Separator) + name // not joined, which would undo ".." before the links are followed
	}
	return filepath.EvalSymlinks(name)
}
