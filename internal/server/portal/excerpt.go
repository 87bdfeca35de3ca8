package portal

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	snapshotMember = `"snapshotBytes":"`
	// shownSnapshot is how much of a snapshot's base64 a page shows. Nobody reads more, and it would bury the rest.
	shownSnapshot = 64
)

// excerpt is as much of an event's content as a page shows.
type excerpt struct {
	Text string
	Size int64 // of the whole
	Cut  bool
}

func excerptOf(content string) excerpt {
	e := excerpt{Text: withShortSnapshot(content), Size: int64(len(content))}
	e.Cut = e.Text != content
	if len(e.Text) <= shownBody {
		e.Text = indented(e.Text)
	}
	if len(e.Text) > shownBody {
		e.Text, e.Cut = strings.ToValidUTF8(e.Text[:shownBody], "")+"…", true
	}
	return e
}

func withShortSnapshot(content string) string {
	at := strings.LastIndex(content, snapshotMember)
	if at < 0 {
		return content
	}
	start := at + len(snapshotMember)
	length := strings.IndexByte(content[start:], '"')
	if length <= shownSnapshot {
		return content
	}
	return strings.ToValidUTF8(content[:start+shownSnapshot], "") + "…" + content[start+length:]
}

// indented adds white space to JSON, and keeps its numbers and escapes as they were written.
func indented(text string) string {
	value := jsontext.Value(text)
	if value.Indent(jsontext.WithIndent("  ")) != nil {
		return text
	}
	return string(value)
}
