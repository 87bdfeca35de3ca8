package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"
	"unicode/utf16"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/term"

	"github.com/voidkeys/voidkeys/internal/archive/progress"
	"github.com/voidkeys/voidkeys/internal/host/logsink"
	"github.com/voidkeys/voidkeys/internal/host/source"
)

// console is where a command talks. Results go to out, so that they can be piped; everything
// meant for a person goes to err.
type console struct {
	in          io.Reader
	out, err    io.Writer
	interactive bool          // someone can answer on in
	watched     bool          // err is a terminal
	onScreen    bool          // out is a terminal
	sink        *logsink.Sink // under err, after detach

	meter   *progress.Meter // of a run over files; nil, and so silent, unless a person is watching
	step    string          // of the progress whose line has yet to be ended
	shownAt time.Time       // when progress was last shown
}

func newConsole() *console {
	c := &console{in: os.Stdin, out: os.Stdout, err: os.Stderr, shownAt: time.Now()}
	c.interactive, c.onScreen, c.watched = isTerminal(os.Stdin), isTerminal(os.Stdout), isTerminal(os.Stderr)
	if c.watched {
		c.meter = progress.New(c.err)
	}
	return c
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// detach keeps a standard error that is closed or unread from ending the process or holding it up.
func (c *console) detach() {
	signal.Ignore(syscall.SIGPIPE)
	c.sink = logsink.New(c.err)
	c.err = c.sink.Flushing()
}

func (c *console) handler(w io.Writer, level slog.Level) slog.Handler {
	options := &slog.HandlerOptions{Level: level}
	if c.watched {
		return slog.NewTextHandler(w, options)
	}
	return slog.NewJSONHandler(w, options)
}

// serverLog is a log that never blocks. The console must be detached.
func (c *console) serverLog(level slog.Level) *slog.Logger {
	return c.sink.Logger(func(w io.Writer) slog.Handler { return source.LogIDs(c.handler(w, level)) })
}

// commandLog is the log of a command other than serve. A job's log keeps the audit lines, which a
// person at a terminal would only have to read past.
func (c *console) commandLog() *slog.Logger {
	if c.watched {
		return slog.New(strictLevel{c.handler(c.err, slog.LevelWarn)})
	}
	return slog.New(c.handler(c.err, slog.LevelInfo))
}

// logJob ends a scheduled job's log with one of two messages. A person at a terminal needs neither.
func (c *console) logJob(err error, finished, failed string) {
	switch {
	case c.watched:
	case err != nil:
		c.commandLog().Error(failed, "error", maskSecrets(err.Error()))
	default:
		c.commandLog().Info(finished)
	}
}

// strictLevel applies a handler's level even to the lines that go straight to it.
type strictLevel struct{ slog.Handler }

func (h strictLevel) Handle(ctx context.Context, r slog.Record) error {
	if !h.Enabled(ctx, r.Level) {
		return nil
	}
	return h.Handler.Handle(ctx, r)
}

// write is the one way to the user's screen, so that nothing lands on a line of progress.
func (c *console) write(w io.Writer, text string) error {
	c.endProgress()
	_, err := io.WriteString(w, text)
	return err
}

// note tells the operator one line.
func (c *console) note(format string, args ...any) {
	_ = c.write(c.err, printable(fmt.Sprintf(format, args...))+"\n")
}

// print writes one line of a result.
func (c *console) print(format string, args ...any) error {
	return c.write(c.out, printable(fmt.Sprintf(format, args...))+"\n")
}

// text is some lines of output.
type text []string

func (t *text) add(format string, args ...any) { *t = append(*t, fmt.Sprintf(format, args...)) }

// notes tells the operator several lines.
func (c *console) notes(lines []string) {
	for _, line := range lines {
		c.note("%s", line)
	}
}

// lines writes several lines of a result.
func (c *console) lines(lines []string) error {
	for _, line := range lines {
		if err := c.print("%s", line); err != nil {
			return err
		}
	}
	return nil
}

// warn passes on a warning, if there is one.
func (c *console) warn(warning string) {
	if warning != "" {
		c.note("Warning: %s.", warning)
	}
}

// result writes v as JSON, or else one line about it.
func (c *console) result(asJSON bool, v any, format string, args ...any) error {
	if asJSON {
		return c.json(v)
	}
	return c.print(format, args...)
}

// raw writes someone else's text byte for byte, except to a terminal, which gets whole lines that it will not act on.
func (c *console) raw(text string) error {
	if !c.onScreen {
		return c.write(c.out, text)
	}
	var safe strings.Builder
	for line := range strings.Lines(text) {
		safe.WriteString(escapeUnprintable(strings.TrimSuffix(line, "\n"), jsonEscape) + "\n")
	}
	return c.write(c.out, safe.String())
}

// confirm returns nil only if a person answers yes.
func (c *console) confirm(question string) error {
	if !c.interactive {
		return usagef("there is no terminal to ask on, so nothing was changed; add --yes to go ahead")
	}
	_ = c.write(c.err, printable(question)+" [y/N] ")
	answer, _ := bufio.NewReader(c.in).ReadString('\n')
	switch strings.ToLower(strings.TrimSpace(answer)) {
	case "y", "yes":
		return nil
	}
	return errors.New("not confirmed, so nothing was changed")
}

// table writes rows in aligned columns. An empty cell shows as a dash, so columns never shift.
func (c *console) table(header []string, rows [][]string) error {
	var aligned strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{header}, rows...) {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = cmp.Or(printable(cell), "-")
		}
		_, _ = fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	return cmp.Or(w.Flush(), c.write(c.out, aligned.String()))
}

// json writes v on one line.
func (c *console) json(v any) error {
	text, err := json.Marshal(v, json.Deterministic(true), jsontext.PreserveRawStrings(true))
	if err != nil {
		return err
	}
	// JSON escapes only some of what a terminal acts on. Outside strings, compact JSON is all
	// printable, so escaping the rest leaves the value as it was.
	return c.write(c.out, escapeUnprintable(string(text), jsonEscape)+"\n")
}

// printable spells out whatever a terminal would act on or hide: escape sequences, line breaks,
// changes of text direction. Names and reasons come from anyone who holds a token.
func printable(s string) string {
	return escapeUnprintable(s, func(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") })
}

func jsonEscape(r rune) string {
	var escaped string
	for _, unit := range utf16.AppendRune(nil, r) {
		escaped += fmt.Sprintf(`\u%04x`, unit)
	}
	return escaped
}

func escapeUnprintable(s string, escape func(rune) string) string {
	var b strings.Builder
	for _, r := range s {
		if strconv.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(escape(r))
		}
	}
	return b.String()
}

// stamp writes a time as the API does, and the zero time as nothing.
func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

func number(n int64) string { return strconv.FormatInt(n, 10) }
