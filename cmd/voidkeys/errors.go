package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/voidkeys/voidkeys/internal/acl"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// usageError is a call that is wrong as it stands, whatever the state of the store.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func exitStatus(err error) int {
	_, usage := errors.AsType[usageError](err)
	if code := acl.CodeOf(err); usage || code == acl.InvalidRequest || code == acl.InvalidPolicy {
		return exitUsage
	}
	return exitFailure
}

const (
	masked = "[hidden]"
	// shortestToken is the least length of any token, including one chosen by the operator.
	shortestToken = 32
)

var (
	madeToken   = regexp.MustCompile(`vks?_[A-Z2-7]{16,}`)
	urlPassword = regexp.MustCompile(`(:/+[^:/\s]*:)\S*@`)
)

// maskSecrets hides the tokens and passwords that can be told by their form. An error may repeat
// one that was given in place of a file or a name.
func maskSecrets(message string) string {
	return urlPassword.ReplaceAllString(madeToken.ReplaceAllString(message, masked), "${1}"+masked+"@")
}

// maskArguments is stricter, for the parser's errors. They quote whatever was not understood, and
// one misspelt flag is enough to make that a token or a database URL.
func maskArguments(message string, args []string) string {
	for _, arg := range args {
		if name, value, ok := strings.Cut(arg, "="); ok && strings.HasPrefix(name, "--") && len(name) < shortestToken {
			arg = value
		}
		if len(arg) >= shortestToken || strings.Contains(arg, "@") || strings.Contains(strings.ToLower(arg), "password") {
			message = maskFrom(message, arg)
		}
	}
	return maskSecrets(message)
}

// maskFrom hides arg as it stands or quoted, whole or cut short.
func maskFrom(message, arg string) string {
	const recognisable = 8
	quoted := strconv.Quote(arg)
	var found []string
	for _, form := range []string{arg, quoted[1 : len(quoted)-1]} {
		for n := len(form); n >= min(len(form), recognisable); n-- {
			if strings.Contains(message, form[:n]) {
				found = append(found, form[:n])
				break
			}
		}
	}
	// The forms of a PEM key share its first line. Hiding that first would leave the rest in view.
	slices.SortFunc(found, func(a, b string) int { return len(b) - len(a) })
	for _, text := range found {
		message = strings.ReplaceAll(message, text, masked)
	}
	return message
}
