// Package terminal writes for people and for programs, and lets no user's text
// drive the terminal that shows it.
package terminal

import (
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Text makes s one harmless line. Control characters, line separators and
// overrides of the writing direction are spelled out as JSON escapes.
func Text(s string) string { return strings.ReplaceAll(escape(s), "\n", `\n`) }

// Clip is [Text] for at most limit characters.
func Clip(s string, limit int) string {
	if utf8.RuneCountInString(s) > limit {
		s = fmt.Sprintf("%.*s…", limit-1, s)
	}
	return Text(s)
}

// safeWriter escapes as [Text] does, but keeps line feeds.
// JSON keeps its meaning. A write must not end in the middle of a character.
type safeWriter struct{ to io.Writer }

func (w safeWriter) Write(p []byte) (int, error) {
	if _, err := io.WriteString(w.to, escape(string(p))); err != nil {
		return 0, err
	}
	return len(p), nil
}

func escape(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, harmful) {
		return s
	}
	var b strings.Builder
	for _, r := range s { // a broken byte comes as U+FFFD
		if harmful(r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func harmful(r rune) bool {
	return r != '\n' && unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Count is a number with its noun, such as "1 job" or "2 jobs".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Duration is d in its two largest units, such as "3m20s" or "6d23h".
func Duration(d time.Duration) string {
	s := int(d.Abs().Round(time.Second).Seconds())
	switch {
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	case s < 86400:
		return fmt.Sprintf("%dh%02dm", s/3600, s%3600/60)
	}
	return fmt.Sprintf("%dd%02dh", s/86400, s%86400/3600)
}

// Time is t in UTC to the second, or "" for the zero time.
func Time(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
