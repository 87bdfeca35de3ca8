package verifypage

import (
	"path"
	"regexp"
	"strings"

	"github.com/voidkeys/voidkeys"
)

// folder is where this package is in the repository. Modules import each other by their real paths, so Node runs them as they are.
const folder = "internal/server/verifypage/"

var importStatement = regexp.MustCompile(`(?m)^import \{[^}]*\} from "([^"]+)";\n`)

// inline joins a module and all that it imports into one, each after those that it needs. They then share a scope,
// in which a name that is declared twice is a syntax error. None may rename what it imports.
func inline(entry string) (string, error) {
	var script strings.Builder
	seen := map[string]bool{}
	var add func(name string) error
	add = func(name string) error {
		if seen[name] {
			return nil
		}
		seen[name] = true
		source, err := read(name)
		if err != nil {
			return err
		}
		for _, statement := range importStatement.FindAllStringSubmatch(source, -1) {
			if err := add(path.Join(path.Dir(name), statement[1])); err != nil {
				return err
			}
		}
		script.WriteString("\n// " + name + "\n" + importStatement.ReplaceAllString(source, ""))
		return nil
	}
	err := add(entry)
	return script.String(), err
}

// read takes a path from the repository's root. It drops the CRs of a checkout on Windows, as a browser does before it hashes.
func read(name string) (string, error) {
	files := voidkeys.NodeRules
	name, own := strings.CutPrefix(name, folder)
	if own {
		files = assets
	}
	source, err := files.ReadFile(name)
	return strings.ReplaceAll(string(source), "\r\n", "\n"), err
}
