package db

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"time"
)

// Millis is a time as the database holds it: Unix milliseconds, with 0 for the zero time.
type Millis time.Time

// Value implements driver.Valuer.
func (m Millis) Value() (driver.Value, error) {
	if time.Time(m).IsZero() {
		return int64(0), nil
	}
	return time.Time(m).UnixMilli(), nil
}

// Scan implements sql.Scanner.
func (m *Millis) Scan(src any) error {
	ms, ok := src.(int64)
	if !ok {
		return fmt.Errorf("a time is stored as %T", src)
	}
	*m = Millis{}
	if ms != 0 {
		*m = Millis(time.UnixMilli(ms).UTC())
	}
	return nil
}

// Time lets a time.Time be scanned and written in place.
func Time(t *time.Time) *Millis { return (*Millis)(t) }

// Lines lets a list of one-line texts be scanned and written in place. It is stored with a line break
// before and after each, so that SQL can look for one with Line, and an empty list is an empty text.
func Lines(list *[]string) any { return (*lines)(list) }

// Line returns an item as it appears in a column of Lines, or "" for none.
func Line(item string) string {
	if item == "" {
		return ""
	}
	return "\n" + item + "\n"
}

type lines []string

func (l lines) Value() (driver.Value, error) { return Line(strings.Join(l, "\n")), nil }

func (l *lines) Scan(src any) error {
	text, _ := src.(string)
	*l = strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
	if written, _ := l.Value(); written != src {
		return errors.New("a list is not stored as lines")
	}
	return nil
}

// Projects writes some projects' names, or "*" alone, as the parameter of Among.
func Projects(names []string) string { return "," + strings.Join(names, ",") + "," }

// Among is a condition in SQL, that a column names one of the Projects in a parameter.
func Among(column, param string) string {
	return fmt.Sprintf(`(%[2]s = ',*,' OR replace(%[2]s, ',' || %[1]s || ',', '') <> %[2]s)`, column, param)
}
