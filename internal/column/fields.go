package column

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/storage"
)

// bookkeepingRoom is what a row must leave free for [wire.Bookkeeping] and its keys.
const bookkeepingRoom = 16 << 10

// Fields are an item's fields as a table's values. [Pack] makes a row of them.
type Fields struct {
	Props storage.Props

	// Literal names the fields that are strings although they look like JSON.
	Literal []string
}

// Convert converts the fields, or names those that a row cannot hold. With
// overflow, a field need not fit a column: see [Overflow].
func Convert(f map[string]any, overflow bool) (Fields, error) {
	c := Fields{Props: make(storage.Props, len(f)+1)}
	var bad wire.Problems
	for name, field := range f {
		if err := c.Set(name, field); err != nil {
			bad = append(bad, err)
		}
	}
	if !overflow {
		bad = append(bad, c.misfits(`; set "overflow": true to store it in the row's other properties`)...)
	}
	if len(bad) > 0 {
		return c, bad
	}
	if !overflow {
		return c, checkSize(c.Props, c.Props, 1, bookkeepingRoom)
	}
	return c, c.CheckSize(nil)
}

// Set converts one field. Null and [wire.Bookkeeping] are left out.
func (c *Fields) Set(name string, field any) error {
	raw, err := rawJSON(field)
	if err != nil {
		return fmt.Errorf("field %.300q cannot be written as JSON: %w", name, err)
	}
	if name == wire.Bookkeeping {
		return nil
	}
	switch raw.Kind() {
	case 'n':
	case 't', 'f':
		c.Props[name] = storage.Bool(raw.Kind() == 't')
	case '0':
		number, err := storage.Number(string(raw))
		if err != nil {
			return fmt.Errorf("field %.300q %w", name, err)
		}
		c.Props[name] = number
	case '"':
		c.Props[name] = storage.Value{Type: storage.TypeString, JSON: string(raw)}
		if _, structured := Structure(c.Props[name]); structured {
			c.Literal = append(c.Literal, name)
		}
	default:
		raw = raw.Clone()
		if err := raw.Compact(); err != nil {
			return fmt.Errorf("field %.300q: %w", name, err)
		}
		c.Props[name] = storage.String(string(raw))
	}
	return nil
}

// CheckSize says why the fields are too many or too large together for a row,
// beside Stoker's bookkeeping. row is as for [Pack].
func (c Fields) CheckSize(row storage.Props) error {
	if len(c.Props) > maxOverflowFields {
		return fmt.Errorf("there are %d fields, and an item may have %d with overflow", len(c.Props), maxOverflowFields)
	}
	return checkSize(Pack(c.Props, row), c.Props, 1, bookkeepingRoom)
}

// LeavesRoom reports whether a row with these fields has room for Stoker's bookkeeping.
func (c Fields) LeavesRoom() bool {
	return len(c.Props) < MaxPerRow && fits(c.Props, MaxRowSize-bookkeepingRoom)
}

// misfits names the fields that no column can hold, each followed by the advice.
func (c Fields) misfits(advice string) (bad wire.Problems) {
	for name, value := range c.Props {
		err := Check(name, value)
		if isOverflowPart(name) {
			err = errors.New("has a name that Stoker keeps for itself")
		}
		if err != nil {
			bad = append(bad, fmt.Errorf("field %.300q %w%s", name, err, advice))
		}
	}
	return bad
}

// Structure returns the array or object that a stored string spells out, if it does.
func Structure(v storage.Value) (jsontext.Value, bool) {
	if v.Type != storage.TypeString || len(v.JSON) < len(`"[]"`) {
		return nil, false
	}
	switch v.JSON[1] {
	case '[', '{', ' ', '\\':
		text := jsontext.Value(bytes.TrimSpace([]byte(v.Text())))
		kind := text.Kind()
		return text, (kind == '[' || kind == '{') && text.IsValid(wire.Lenient())
	}
	return nil, false
}

func rawJSON(field any) (jsontext.Value, error) {
	if raw, ok := field.(jsontext.Value); ok {
		if raw.Kind() == 0 {
			return nil, errors.New("it is not a JSON value")
		}
		return bytes.TrimSpace(raw), nil
	}
	return json.Marshal(field, json.Deterministic(true))
}
