package archives

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

var seeds = flag.Uint64("seeds", 2, "how many archives to put through every change")

func TestOnlyWhatWasSealedVerifiesAndSigningLaundersNothing(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			a := newArchive(t, seed)
			for range 6 {
				a.addFile()
			}
			for round, i := range a.random.Perm(len(changes)) {
				if round%3 == 0 {
					a.workHonestly()
				}
				a.tamper(changes[i])
			}
		})
	}
}

// workHonestly changes the archive and says so to sign, whose first run may be killed.
func (a *archive) workHonestly() {
	a.editFile()
	a.dropFile()
	a.addFile()
	a.addFile()
	a.save()
	accept := []string{"--changed", "--forget-missing"}
	// The first request of all seals the empty manifest, and before that there is none to read.
	if len(a.sealed) > 0 && a.signKilled(1+a.random.Int32N(4), accept...) && a.verify().ExitCode() == 0 {
		a.Fatal("files that a killed run never sealed were verified")
	}
	a.sign(accept...).OK()
	a.verify().OK()
	a.sealed = append(a.sealed, a.clone())
}

// tamper makes a change, and at times a second one. It then checks both commands, and puts all back.
func (a *archive) tamper(first change) {
	honest := a.clone()
	defer func() { a.state = honest }()
	first.apply(a)
	story := first.name
	if second := pick(a, changes); a.random.IntN(3) == 0 {
		second.apply(a)
		story += ", then " + second.name
	}
	a.save()
	sealed, hasSeal := a.lastSealed()
	intactManifest := slices.Equal(a.lines, honest.lines)
	fail := func(what string) {
		a.Fatalf("%s: %s\nsealed: %.40q\nnow: %.40q\n%s", story, what, sealed.files, a.files, strings.Join(a.lines, "\n"))
	}

	passed, asSealed := a.verify().ExitCode() == 0, hasSeal && maps.Equal(a.files, sealed.files)
	if passed && !asSealed {
		fail("it verifies, but is not what was sealed")
	}
	if !passed && asSealed && intactManifest {
		fail("it is what was sealed, but does not verify")
	}

	// Sign is told to accept nothing, so it may add files to the seal, and do no more.
	if a.random.IntN(3) == 0 {
		a.signKilled(1 + a.random.Int32N(2))
	}
	a.sign()
	passed, onlyAdded := a.verify().ExitCode() == 0, a.files.includes(sealed.files)
	if passed && !onlyAdded {
		fail("sign has laundered the change")
	}
	if !passed && onlyAdded && intactManifest {
		fail("sign has not sealed the new files")
	}
}
