package terminal

import (
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Output is a program's two streams: results on one, remarks on the other.
// Both escape as [Text] does, but keep line feeds. Put a user's text through
// [Text] or %q as well, so that it cannot start a line of its own.
type Output struct {
	Stdout, Stderr io.Writer

	screen io.Writer // Stderr with no escaping, for the progress bar
}

// New returns the output that goes to two streams.
func New(stdout, stderr io.Writer) *Output {
	return &Output{Stdout: safeWriter{stdout}, Stderr: safeWriter{stderr}, screen: stderr}
}

// Printf writes one line of the result.
func (o *Output) Printf(format string, args ...any) { fmt.Fprintf(o.Stdout, format+"\n", args...) }

// Notef writes one line that is for a person, and no part of the result.
func (o *Output) Notef(format string, args ...any) { fmt.Fprintf(o.Stderr, format+"\n", args...) }

// JSON writes v on one line.
func (o *Output) JSON(v any) error { return o.encode(v, jsontext.Multiline(false)) }

// Indented writes v as JSON for a person to read.
func (o *Output) Indented(v any) error { return o.encode(v, jsontext.WithIndent("  ")) }

func (o *Output) encode(v any, layout json.Options) error {
	text, err := json.Marshal(v, layout, json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err == nil {
		_, err = o.Stdout.Write(append(text, '\n'))
	}
	return err
}
