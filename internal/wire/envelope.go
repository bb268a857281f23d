// Package wire is the format of jobs on a queue: the envelope, packs, messages,
// payloads, and the decoding of a job's data. It knows no job type.
package wire

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// MaxIDLength is the longest id of a job, in characters.
	MaxIDLength = 256

	// MaxActorLength is the longest actor of a job, in characters.
	MaxActorLength = 256

	// MaxPack is the most jobs in one message.
	MaxPack = 10_000

	// MaxSkew is how far a job's time may be after its message was queued.
	MaxSkew = 5 * time.Minute

	// Bookkeeping names what Stoker adds of its own: the one property in an
	// application's row, and the note in a message.
	Bookkeeping = "_stoker"

	// Retention is how long bookkeeping, results, payloads and trash are kept.
	Retention = 30 * 24 * time.Hour
)

// Envelope is a job as it travels. Keys other than these are ignored.
type Envelope struct {
	ID          string         `json:"id,omitempty"`
	Type        string         `json:"type"`
	Time        time.Time      `json:"time,omitzero"`
	RunAt       time.Time      `json:"runAt,omitzero"`
	Actor       string         `json:"actor,omitempty"`
	Reply       bool           `json:"reply,omitzero"`
	TraceParent string         `json:"traceparent,omitempty"`
	Subject     string         `json:"subject,omitempty"` // of an Event Grid event
	Data        jsontext.Value `json:"data,omitzero"`
	Then        *Envelope      `json:"then,omitzero"`

	// Report is set on a retried dead letter whose outcome someone watches for. The
	// outcome is stored under [ReportID]. Unlike with Reply, a refusal is still a dead letter.
	Report string `json:"_stokerReport,omitempty"`

	// Body is the whole job as it was sent.
	Body []byte `json:"-"`

	// Err says what is wrong with the envelope. The keys that could be read are set.
	Err error `json:"-"`
}

// ReportKey is the key of [Envelope.Report].
const ReportKey = "_stokerReport"

// ReportID is the job id, with no tenant, under which a report is stored as a result.
func ReportID(report string) string { return ReportKey + ":" + report }

// Encode returns the envelope as JSON. It does not use Body.
func (e *Envelope) Encode() ([]byte, error) {
	return json.Marshal(e, Lenient(), jsontext.PreserveRawStrings(true))
}

// Pack returns the JSON of a pack of jobs.
func Pack(bodies [][]byte) []byte {
	return slices.Concat([]byte("["), bytes.Join(bodies, []byte(",")), []byte("]"))
}

// ErrPackTooLong is the error of a pack with more than [MaxPack] jobs.
var ErrPackTooLong = fmt.Errorf("the pack holds over %d jobs", MaxPack)

// Unpack reads the JSON of one job or a pack. The envelopes share its memory.
// It fails only if the whole is unreadable; see [Envelope.Err].
func Unpack(text []byte) ([]*Envelope, error) {
	dec := newDecoder(text)
	pack, err := readPack(dec, text)
	if len(pack) > MaxPack {
		return nil, ErrPackTooLong
	}
	if err != nil {
		return nil, fmt.Errorf("not valid JSON: %w", err)
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("more follows the JSON; put several jobs in one array")
	}
	return pack, nil
}

// readPack reads a lone job as a pack of one. It stops at the first job too many.
func readPack(dec *jsontext.Decoder, text []byte) (pack []*Envelope, err error) {
	if dec.PeekKind() != '[' {
		e, err := readEnvelope(dec, text, 0)
		return []*Envelope{e}, err
	}
	_, _ = dec.ReadToken() // just seen
	for len(pack) <= MaxPack && dec.PeekKind() != ']' {
		e, err := readEnvelope(dec, text, 0)
		if err != nil {
			return nil, err
		}
		pack = append(pack, e)
	}
	_, err = dec.ReadToken()
	return pack, err
}

// readEnvelope reads a job that is depth links into its chain.
func readEnvelope(dec *jsontext.Decoder, text []byte, depth int) (*Envelope, error) {
	e := &Envelope{}
	if kind := dec.PeekKind(); kind != '{' {
		value, err := dec.ReadValue()
		e.Body = value.Clone()
		e.Err = fmt.Errorf("a job must be an object, not %s", describe(kind))
		return e, err
	}
	start := int(dec.InputOffset())
	err := EachMember(dec, func(name string) error {
		value, err := dec.ReadValue()
		if err == nil {
			end := int(dec.InputOffset())
			e.Err = cmp.Or(e.Err, e.set(name, text[end-len(value):end], depth))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for text[start] != '{' { // past the comma and spaces before it
		start++
	}
	e.Body = text[start:dec.InputOffset()]
	if !utf8.Valid(e.Body) {
		e.Err = errors.New("the job is not UTF-8 text")
	} else if e.Type == "" {
		e.Err = cmp.Or(e.Err, errors.New(`the job has no "type"`))
	}
	return e, nil
}

func (e *Envelope) set(name string, value jsontext.Value, depth int) (err error) {
	if value.Kind() == 'n' {
		return nil
	}
	switch name {
	case "data":
		e.Data = value
	case "type":
		e.Type, err = stringKey(name, value)
	case "eventType": // Event Grid's own schema; beside a type it is just another key
		if e.Type == "" {
			e.Type, _ = stringKey(name, value)
		}
	case "id":
		e.ID, err = stringKey(name, value)
		if utf8.RuneCountInString(e.ID) > MaxIDLength {
			return fmt.Errorf(`"id" is over %d characters long`, MaxIDLength)
		}
	case "time":
		e.Time, err = timeKey(name, value)
	case "runAt":
		e.RunAt, err = timeKey(name, value)
	case "then":
		e.Then, err = thenKey(value, depth)
	case "actor":
		e.Actor, err = actorKey(value)
	case "reply":
		e.Reply = value.Kind() == 't'
		if !e.Reply && value.Kind() != 'f' {
			return fmt.Errorf(`"reply" must be true or false, not %s`, describe(value.Kind()))
		}
	case ReportKey:
		e.Report, _ = stringKey(name, value) // a broken one is no reason to fail a job
	case "traceparent":
		e.TraceParent, _ = stringKey(name, value) // a broken trace is no reason to fail a job
	case "subject":
		e.Subject, _ = stringKey(name, value) // only events use it, and they check it
	}
	return err
}

// Explain adds the likely cause to a job's error if the job has keys such as
// "Type", as .NET writes them by default.
func (e *Envelope) Explain(err error) error {
	if err == nil {
		return nil
	}
	known := []string{"id", "type", "time", "runAt", "reply", "data", "then"}
	spellings := make([]string, len(known)) // the right one if the job has it, or else a wrong one
	dec := newDecoder(e.Body)
	_ = EachMember(dec, func(name string) error { // A job that is no object has no keys.
		i := slices.IndexFunc(known, func(key string) bool { return strings.EqualFold(name, key) })
		if i >= 0 && spellings[i] != known[i] {
			spellings[i] = name
		}
		return dec.SkipValue()
	})
	miscased := slices.DeleteFunc(spellings, func(name string) bool { return name == "" || slices.Contains(known, name) })
	if len(miscased) == 0 {
		return err
	}
	return fmt.Errorf("%w; the keys %q are ignored because of their letter case, so write all keys in camelCase", err, miscased)
}

func stringKey(name string, value jsontext.Value) (string, error) {
	if value.Kind() != '"' {
		return "", fmt.Errorf("%q must be a string, not %s", name, describe(value.Kind()))
	}
	var room [128]byte
	text, err := jsontext.AppendUnquote(room[:0], value)
	if err != nil {
		return "", fmt.Errorf("%q holds a broken character", name)
	}
	return string(text), nil
}

func actorKey(value jsontext.Value) (string, error) {
	actor, err := stringKey("actor", value)
	if err != nil {
		return "", err
	}
	if err := CheckActor(actor); err != nil {
		return "", err
	}
	return actor, nil
}

// CheckActor refuses an actor that is too long, or is not text.
func CheckActor(actor string) error {
	if utf8.RuneCountInString(actor) > MaxActorLength || !utf8.ValidString(actor) {
		return fmt.Errorf(`"actor" must be text of at most %d characters`, MaxActorLength)
	}
	return nil
}

// timeLayouts are RFC 3339, and the same with the shorter offsets of ISO 8601
// that strftime's %z and PostgreSQL write.
var timeLayouts = []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07"}

func timeKey(name string, value jsontext.Value) (time.Time, error) {
	text, _ := stringKey(name, value)
	text = strings.Replace(strings.ToUpper(text), " ", "T", 1) // RFC 3339 allows lower case and a space
	for _, layout := range timeLayouts {
		t, err := time.Parse(layout, text)
		if err != nil {
			continue
		}
		if err := checkYear(name, t); err != nil {
			return time.Time{}, err
		}
		return t, nil
	}
	return time.Time{}, fmt.Errorf(`%q is %.60s; it must be RFC 3339 with an offset, such as "2027-01-01T10:00:00.123Z"`, name, value)
}

// CheckTimes keeps the times that a job has within what its version can hold.
func (e *Envelope) CheckTimes() error {
	var errs []error
	if !e.Time.IsZero() {
		errs = append(errs, checkYear("time", e.Time))
	}
	if !e.RunAt.IsZero() {
		errs = append(errs, checkYear("runAt", e.RunAt))
	}
	return errors.Join(errs...)
}

func checkYear(name string, t time.Time) error {
	year := t.UTC().Year()
	switch {
	case year >= 1970 && year <= 2200:
		return nil
	case name == "runAt":
		return fmt.Errorf(`"runAt" is %q; it must be after 1970, and at most a year ahead`, t.Format(time.RFC3339))
	}
	return fmt.Errorf(`"time" is %q; it must be when the job was made`, t.Format(time.RFC3339))
}
