package archives

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/voidkeys/voidkeys/internal/wire"
)

// A change is something that damage, or someone with no token, can do to an archive.
type change struct {
	name  string
	apply func(*archive)
}

var changes = []change{
	{"add a file", (*archive).addFile},
	{"drop a file", (*archive).dropFile},
	{"edit a file", (*archive).editFile},
	{"rename a file", func(a *archive) { a.move(a.anyPath(), a.newPath()) }},
	{"swap two files", func(a *archive) {
		one, other := a.anyPath(), a.anyPath()
		a.files[one], a.files[other] = a.files[other], a.files[one]
	}},

	{"drop a line", func(a *archive) {
		i := a.anyLine()
		a.lines = slices.Delete(a.lines, i, i+1)
	}},
	{"repeat a line", func(a *archive) { a.lines = slices.Insert(a.lines, a.anyLine(), a.lines[a.anyLine()]) }},
	{"swap two lines", func(a *archive) {
		i, j := a.anyLine(), a.anyLine()
		a.lines[i], a.lines[j] = a.lines[j], a.lines[i]
	}},
	{"edit a line", func(a *archive) {
		i := a.anyLine()
		line := []byte(a.lines[i])
		line[a.random.IntN(len(line))] ^= 1
		a.lines[i] = string(line)
	}},
	{"cut the manifest short", func(a *archive) {
		last := a.anyLine()
		a.lines = a.lines[:last+1]
		a.lines[last] = a.lines[last][:1+a.random.IntN(len(a.lines[last]))]
	}},

	{"drop a file and its lines", func(a *archive) {
		path := a.anyPath()
		delete(a.files, path)
		a.lines = slices.DeleteFunc(a.lines, names(path))
	}},
	{"edit a file and drop its lines", func(a *archive) {
		path := a.anyPath()
		a.files[path] += "!"
		a.lines = slices.DeleteFunc(a.lines, names(path))
	}},
	{"edit a file and its hash", func(a *archive) {
		path := a.anyPath()
		a.lines = rehashed(a.lines, path, a.files[path], a.files[path]+"!")
		a.files[path] += "!"
	}},
	{"edit a file and append a line for it", func(a *archive) {
		path := a.anyPath()
		a.lines = append(a.lines, rehashed(linesOf(a.lines, path), path, a.files[path], a.files[path]+"!")...)
		a.files[path] += "!"
	}},
	{"rename a file in its lines too", func(a *archive) {
		from, to := a.anyPath(), a.newPath()
		a.move(from, to)
		for i, line := range a.lines {
			a.lines[i] = strings.ReplaceAll(line, from, to)
		}
	}},
	{"bring back an old file with its signed lines", func(a *archive) {
		old := pick(a, a.sealed)
		path := pick(a, slices.Sorted(maps.Keys(old.files)))
		a.files[path] = old.files[path]
		a.lines = append(a.lines, linesOf(old.lines, path)...)
	}},
	{"bring back the old files with their lines and seal", func(a *archive) {
		old := pick(a, a.sealed).clone()
		a.files = old.files
		a.lines = append(a.lines, old.lines[1:]...)
	}},
}

func pick[T any](a *archive, from []T) T { return from[a.random.IntN(len(from))] }

func (a *archive) anyPath() string { return pick(a, slices.Sorted(maps.Keys(a.files))) }
func (a *archive) anyLine() int    { return a.random.IntN(len(a.lines)) }

func (a *archive) newPath() string {
	return fmt.Sprintf("%s%08x.dat", pick(a, []string{"", "a/", "a/b c/", "é/"}), a.random.Uint32())
}

// newContent is at times one that no server signs: empty, too large, or like a seal.
func (a *archive) newContent() string {
	text := fmt.Sprint(a.random.Uint64())
	return pick(a, []string{text, text, text, "", strings.Repeat(text, 200), wire.SealLine + text})
}

func (a *archive) addFile()  { a.files[a.newPath()] = a.newContent() }
func (a *archive) dropFile() { delete(a.files, a.anyPath()) }
func (a *archive) editFile() { a.files[a.anyPath()] = a.newContent() }

func (a *archive) move(from, to string) {
	a.files[to] = a.files[from]
	delete(a.files, from)
}

func names(path string) func(line string) bool {
	return func(line string) bool { return strings.Contains(line, path) }
}

func linesOf(lines []string, path string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !names(path)(line) })
}

// rehashed makes a file's lines fit its new content.
func rehashed(lines []string, path, before, after string) []string {
	hash := func(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }
	size := func(content string) string { return fmt.Sprintf(`"size":%d,`, len(content)) }
	fit := strings.NewReplacer(hash(before), hash(after), size(before), size(after))
	for i, line := range lines {
		if names(path)(line) {
			lines[i] = fit.Replace(line)
		}
	}
	return lines
}
