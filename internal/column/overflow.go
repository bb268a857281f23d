package column

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/storage"
)

// Overflow is the property that holds the fields that no column can hold. It is
// one text, continued as [SetLong] does. Its first line is a JSON array with an
// [overflowField] for each field. The values follow, with nothing between them:
//
//	[{"name":"da-DK","length":3},{"name":"seo.rank","type":"Edm.Int32","length":2}]
//	Hej42
//
// Strings are not escaped, so that a row holds as much HTML as it does plain text.
const Overflow = wire.Bookkeeping + "_overflow"

// maxOverflowFields bounds the bookkeeping that fields outside columns can cause.
const maxOverflowFields = 1000

type overflowField struct {
	Name string `json:"name"`

	// Type is empty for a string that is stored as it is. Any other value is
	// stored as the JSON literal that the table would have for it.
	Type storage.Type `json:"type,omitempty"`

	// Length is in UTF-16 units.
	Length int `json:"length"`
}

// HasOverflow reports whether a row has fields outside its columns.
func HasOverflow(row storage.Props) bool {
	_, ok := row[Overflow]
	return ok
}

// Pack returns the properties that store these fields. If every field can be a
// column, that is the map itself.
//
// A field that the row has in a column stays there while it is unchanged, since
// the application may have stored a little more than a job may. row may be nil.
func Pack(fields, row storage.Props) storage.Props {
	var names []string
	for name, v := range fields {
		if isOverflowPart(name) || row[name] != v && Check(name, v) != nil {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return fields
	}
	slices.Sort(names)

	props := maps.Clone(fields)
	directory := make([]overflowField, len(names))
	var values strings.Builder
	for i, name := range names {
		v := fields[name]
		entry := overflowField{Name: name}
		text := v.Text()
		// Text replaces half a surrogate pair, which only the literal can spell.
		if v.Type != storage.TypeString || strings.Count(text, "\uFFFD") > strings.Count(v.JSON, "\uFFFD") {
			entry.Type = v.Type
			text = v.JSON
		}
		entry.Length = storage.Length(text)
		directory[i] = entry
		values.WriteString(text)
		delete(props, name)
	}
	firstLine, _ := json.Marshal(directory, wire.Lenient()) // plain fields
	SetLong(props, Overflow, string(firstLine)+"\n"+values.String())
	return props
}

// Unpack returns the fields that a row stores, without its bookkeeping. A column
// wins over an overflow field of its name, because the application merged it in later.
//
// An overflow that cannot be read is left as it is, so that its text is not lost.
func Unpack(row storage.Props) storage.Props {
	fields, readable := readOverflow(row)
	if !readable {
		fields = make(storage.Props, len(row))
	}
	for name, v := range row {
		if name != wire.Bookkeeping && (!readable || !isOverflowPart(name)) {
			fields[name] = v
		}
	}
	return fields
}

func readOverflow(row storage.Props) (storage.Props, bool) {
	if !HasOverflow(row) {
		return nil, false
	}
	firstLine, values, _ := strings.Cut(Long(row, Overflow), "\n")
	var directory []overflowField
	if json.Unmarshal([]byte(firstLine), &directory) != nil {
		return nil, false
	}
	fields := make(storage.Props, len(directory)+len(row))
	for _, entry := range directory {
		text, rest, whole := cutUnits(values, entry.Length)
		_, repeated := fields[entry.Name]
		if !whole || repeated || entry.Type != "" && !isLiteral(text) {
			return nil, false
		}
		values = rest
		fields[entry.Name] = storage.Value{Type: entry.Type, JSON: text}
		if entry.Type == "" {
			fields[entry.Name] = storage.String(text)
		}
	}
	return fields, values == ""
}

// isLiteral reports whether text is one JSON string, number or boolean. A value's
// JSON is written into requests as it is, so nothing else may pass for one.
func isLiteral(text string) bool {
	value := jsontext.Value(text)
	return strings.ContainsRune(`"0tf`, rune(value.Kind())) && value.IsValid(wire.Lenient())
}

// cutUnits splits text after n UTF-16 units. It fails if no character ends there.
func cutUnits(text string, n int) (before, after string, ok bool) {
	end := 0
	for n > 0 && end < len(text) {
		r, size := utf8.DecodeRuneInString(text[end:])
		n -= utf16.RuneLen(r)
		end += size
	}
	return text[:end], text[end:], n == 0
}

func isOverflowPart(name string) bool { return strings.HasPrefix(name, Overflow) }
