package manifest

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Scope says which files belong in an archive. A seal covers it, since it decides what goes unnoticed.
type Scope struct {
	Folders []string `json:"folders,omitempty"`
	Exclude []string `json:"exclude,omitempty"`
}

// litter is what systems and sync tools put in a folder unasked, and then change or remove.
var litter = []string{
	".DS_Store", "._*", "__MACOSX", ".Spotlight-V100", ".Trashes", ".TemporaryItems", ".fseventsd",
	"Thumbs.db", "ehthumbs.db", "[Dd]esktop.ini", "$RECYCLE.BIN", "System Volume Information",
	"lost+found", ".stfolder", "@eaDir",
}

// IsLitter reports whether a name is one that a system or a sync tool puts in a folder unasked.
func IsLitter(name string) bool { return anyFits(litter, name) }

// CheckPattern passes if text can be an exclusion.
func CheckPattern(text string) error {
	if _, err := path.Match(text, ""); err != nil || strings.Trim(text, "/") == "" || !utf8.ValidString(text) {
		return fmt.Errorf("%q is not a pattern, such as '*.tmp' or 'drafts/old'", text)
	}
	return nil
}

// patterns are exclusions, ready for matching.
type patterns struct {
	names []string // have no slash, and fit a name at any depth
	paths []string // start at the root
}

func patternsOf(exclude []string) (p patterns) {
	for _, text := range exclude {
		text = strings.TrimSuffix(norm.NFC.String(text), "/")
		if strings.Contains(text, "/") {
			p.paths = append(p.paths, strings.TrimPrefix(path.Clean(text), "/"))
		} else {
			p.names = append(p.names, text)
		}
	}
	return p
}

// fit reports whether any pattern fits a path or a folder above it.
func (p patterns) fit(file string) bool {
	for file = norm.NFC.String(file); file != path.Dir(file) && path.Base(file) != ".."; file = path.Dir(file) {
		if anyFits(p.names, path.Base(file)) || anyFits(p.paths, file) {
			return true
		}
	}
	return false
}

func anyFits(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		fits, _ := path.Match(pattern, text)
		return fits
	})
}

// isWithin reports whether a path is a folder's own, or lies under it.
func isWithin(file, folder string) bool {
	file, folder = norm.NFC.String(file), norm.NFC.String(folder)
	if folder == "." {
		return !leadsOut(file)
	}
	return file == folder || strings.HasPrefix(file, strings.TrimSuffix(folder, "/")+"/")
}

// setOf returns paths in one Unicode form.
func setOf(paths []string) map[string]bool {
	set := map[string]bool{}
	for _, file := range paths {
		set[norm.NFC.String(file)] = true
	}
	return set
}

// isUnder reports whether a path, or a folder above it, is in what setOf has returned.
func isUnder(file string, named map[string]bool) bool {
	outside := leadsOut(file)
	for file = norm.NFC.String(file); file != path.Dir(file); file = path.Dir(file) {
		if named[file] {
			return true
		}
	}
	return named[file] && !outside
}

// with returns a scope that has more folders and exclusions, and lacks those to include.
func (s Scope) with(folders, exclude, include []string) Scope {
	patterns := slices.DeleteFunc(slices.Concat(s.Exclude, exclude), func(p string) bool { return slices.Contains(include, p) })
	return Scope{Folders: sortedSet(slices.Concat(s.Folders, folders)), Exclude: sortedSet(patterns)}
}

func sortedSet(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }
