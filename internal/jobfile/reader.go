// Package jobfile is the work of "stoker enqueue": it reads jobs from a stream,
// completes and checks them, sends them, and collects their outcomes.
package jobfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/stokerhq/stoker/internal/wire"
)

// Value is one value of the input, which may or may not be a job.
type Value struct {
	Line   int // where it starts
	Number int // how many values came before it, plus one
	JSON   jsontext.Value
}

// LineError says what is wrong with the input, and where.
type LineError struct {
	Line int
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }
func (e *LineError) Unwrap() error { return e.Err }

var errTooLarge = fmt.Errorf("the job is over the limit of %d MiB", wire.MaxPayload>>20)

// Read yields the values of a stream of JSON, and the elements of those that are
// arrays, holding one at a time. An error is the last thing it yields.
func Read(r io.Reader) iter.Seq2[Value, error] {
	return func(yield func(Value, error) bool) {
		in := &lines{from: transform.NewReader(r, unicode.BOMOverride(transform.Nop))}
		dec := jsontext.NewDecoder(in, wire.Lenient()) // Package jobs has the verdict on broken characters and repeated keys.
		for number := 1; ; {
			kind := dec.PeekKind()
			unread := dec.UnreadBuffer()
			line := in.advance(dec.InputOffset() + int64(len(unread)-len(bytes.TrimLeft(unread, " \t\r\n,"))))
			var value jsontext.Value
			var err error
			if kind == '[' && dec.StackDepth() == 0 || kind == ']' {
				_, err = dec.ReadToken()
			} else {
				value, err = dec.ReadValue()
			}
			switch {
			case errors.Is(err, io.EOF):
				return
			case err != nil:
				yield(Value{}, &LineError{line, in.explain(err, line)})
				return
			case value != nil:
				if !yield(Value{line, number, value.Clone()}, nil) {
					return
				}
				number++
			}
		}
	}
}

// lines counts the lines of what a decoder has read ahead, and keeps it from
// reading on without end.
type lines struct {
	from   io.Reader
	start  int64        // of the value that is being read
	passed int          // line feeds before start
	ahead  bytes.Buffer // what has been read from start on
	err    error
}

func (l *lines) Read(p []byte) (int, error) {
	if l.ahead.Len() > wire.MaxPayload {
		l.err = errTooLarge
		return 0, l.err
	}
	n, err := l.from.Read(p)
	l.ahead.Write(p[:n])
	if err != nil && !errors.Is(err, io.EOF) {
		l.err = err
	}
	return n, err
}

// advance returns the line of an offset. It never goes back.
func (l *lines) advance(offset int64) int {
	passed := l.ahead.Next(int(max(0, offset-l.start)))
	l.start += int64(len(passed))
	l.passed += bytes.Count(passed, []byte("\n"))
	return l.passed + 1
}

func (l *lines) explain(err error, line int) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case l.err != nil || !ok:
		return cmp.Or(l.err, err)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the input ends in the middle of the JSON; is it cut short, or a closing bracket missing?")
	}
	where := ""
	at := l.advance(syntax.ByteOffset)
	if at != line {
		where = fmt.Sprintf(" on line %d", at)
	}
	return fmt.Errorf("not valid JSON%s: %w; the input must be JSON objects or arrays of them, in UTF-8 or, with a byte order mark, UTF-16", where, syntax.Err)
}
