package main

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

const unruly = "Åsa\x1b[2J\n\t\u009b\u202e\U000e0041"

func TestUsersTextCannotDriveTheTerminal(t *testing.T) {
	var out strings.Builder
	con := console{out: &out, err: &out}
	con.note("%s", unruly)
	if err := con.table([]string{"A", "B"}, [][]string{{"", unruly}}); err != nil {
		t.Fatal(err)
	}
	const spelled = `Åsa\x1b[2J\n\t\u009b\u202e\U000e0041`
	if want := spelled + "\nA  B\n-  " + spelled + "\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}

func TestJSONIsSafeForTerminalsAndKeepsItsValue(t *testing.T) {
	var out strings.Builder
	if err := (&console{out: &out}).json(unruly); err != nil {
		t.Fatal(err)
	}
	if want := `"Åsa\u001b[2J\n\t\u009b\u202e\udb40\udc41"` + "\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
	var back string
	if err := json.Unmarshal([]byte(out.String()), &back); err != nil || back != unruly {
		t.Errorf("read back %q, %v", back, err)
	}
}

func TestOthersTextIsExactInAPipeAndKeepsItsLinesOnATerminal(t *testing.T) {
	const sent = "\n{\"a\":\"\x1b[2J\"}\r\nend"
	for onScreen, want := range map[bool]string{false: sent, true: "\n" + `{"a":"\u001b[2J"}\u000d` + "\nend\n"} {
		var out strings.Builder
		if err := (&console{out: &out, onScreen: onScreen}).raw(sent); err != nil || out.String() != want {
			t.Errorf("on a terminal %t: got %q and %v, want %q", onScreen, &out, err, want)
		}
	}
}

func TestNothingIsWrittenOntoALineOfProgress(t *testing.T) {
	var screen strings.Builder
	con := console{out: &screen, err: &screen, watched: true}
	con.progress("Entries copied", 2, 2)
	con.progress("Entries checked", 2, 2)
	con.note("Done.")
	if want := "\rEntries copied: 2 of 2\n\rEntries checked: 2 of 2\nDone.\n"; screen.String() != want {
		t.Errorf("got %q, want %q", &screen, want)
	}
}

func TestOnlyYesConfirms(t *testing.T) {
	for answer, want := range map[string]bool{"y\n": true, " YES\r\n": true, "\n": false, "": false, "no\n": false, "yesterday\n": false} {
		con := console{in: strings.NewReader(answer), err: new(strings.Builder), interactive: true}
		if got := con.confirm("Sure?") == nil; got != want {
			t.Errorf("%q confirmed: %t", answer, got)
		}
	}
}

func TestCommandLogsAuditLinesForAJobButNotForAPerson(t *testing.T) {
	for _, watched := range []bool{false, true} {
		var out strings.Builder
		log := (&console{err: &out, watched: watched}).commandLog()
		_ = log.Handler().Handle(t.Context(), slog.Record{Level: slog.LevelInfo, Message: "audit"})
		log.Warn("careful")
		if got := out.String(); strings.Contains(got, "audit") == watched || !strings.Contains(got, "careful") {
			t.Errorf("on a terminal %v: logged %q", watched, got)
		}
	}
}
