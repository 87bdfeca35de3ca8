package egress

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// A value that is shorter than shortestSecret is a setting, such as a version. One that is shorter than
// longSecret may be in a reply by chance, so it is hidden only where it stands as a word.
const (
	shortestSecret = 3
	longSecret     = 7
)

var (
	// secretPart is a part of a secret that survives the escaping of JSON, HTML and URLs.
	secretPart = regexp.MustCompile(`[A-Za-z0-9]{7,}`)
	// beforeWord matches the text up to the start of a word. An escaped space or quote ends in a letter or a digit.
	beforeWord = regexp.MustCompile(`(^|[^A-Za-z0-9]|%[[:xdigit:]]{2}|\\[a-z]|\\u[[:xdigit:]]{4})$`)
	afterWord  = regexp.MustCompile(`^($|[^A-Za-z0-9])`)
)

// sanitize makes a server's text fit to keep: short, printable, and without the secrets that it may have echoed.
func sanitize(text string, secrets []string) string {
	text = hide(text, secrets)
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\r':
			return -1
		case unicode.IsControl(r) && r != '\n' && r != '\t':
			return unicode.ReplacementChar
		}
		return r
	}, text[:min(len(text), MaxExcerpt)])
}

// hide replaces the secrets in as much of a text as is kept.
func hide(text string, secrets []string) string {
	var parts []string
	for _, secret := range secrets {
		_, credentials, _ := strings.Cut(secret, " ") // after a scheme such as Bearer
		parts = append(append(parts, secret, credentials), secretPart.FindAllString(secret, -1)...)
	}
	parts = slices.DeleteFunc(parts, func(part string) bool { return len(part) < shortestSecret })
	if len(parts) == 0 {
		return text
	}
	// In one pass and the longest first, so that hiding a short secret cannot break up a longer one.
	slices.SortFunc(parts, func(a, b string) int { return len(b) - len(a) })
	var kept strings.Builder
	for at := 0; at < len(text) && kept.Len() < MaxExcerpt; {
		if i := slices.IndexFunc(parts, func(part string) bool { return echoes(text, at, part) }); i >= 0 {
			kept.WriteString("[hidden]")
			at += len(parts[i])
		} else {
			kept.WriteByte(text[at])
			at++
		}
	}
	return kept.String()
}

func echoes(text string, at int, secret string) bool {
	after, found := strings.CutPrefix(text[at:], secret)
	return found && (len(secret) >= longSecret || beforeWord.MatchString(text[:at]) && afterWord.MatchString(after))
}
