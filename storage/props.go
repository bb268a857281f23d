package storage

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
)

// The limits of one row.
const (
	MaxProps      = 252
	MaxTextLength = 32000 // UTF-16 units; the service's 64 KiB, with a margin
	MaxRowSize    = 1 << 20

	maxBinary  = 64 << 10
	binaryPart = 64000 // with the same margin
)

// Row is a table entity.
type Row struct {
	Partition string
	Key       string
	ETag      string
	Timestamp time.Time // zero in a row that was just written and not read
	Props     Props
}

// Props are a row's own properties, by name.
type Props map[string]Value

// Int returns a property as a whole number, or 0.
func (p Props) Int(name string) int64 {
	n, _ := p[name].Int()
	return n
}

// Time returns a property that holds an RFC 3339 time, or the zero time.
func (p Props) Time(name string) time.Time {
	t, _ := time.Parse(time.RFC3339Nano, p[name].Text())
	return t
}

// SetTime stores t as text, which keeps its nanoseconds.
func (p Props) SetTime(name string, t time.Time) {
	p[name] = String(t.UTC().Format(time.RFC3339Nano))
}

// SetLong stores text of any length that the row has room for, continuing in
// name_1, name_2 and so on. It is for Stoker's own tables; [Props.Long] reads it.
func (p Props) SetLong(name, text string) {
	part, start, units := 0, 0, 0
	for i, r := range text {
		if units += utf16.RuneLen(r); units > MaxTextLength {
			p[partName(name, part)] = String(text[start:i])
			part, start, units = part+1, i, utf16.RuneLen(r)
		}
	}
	p[partName(name, part)] = String(text[start:])
}

// Long returns what [Props.SetLong] stored.
func (p Props) Long(name string) string { return strings.Join(p.parts(name), "") }

// SetBytes is [Props.SetLong] for binary data, which takes half the room of text.
func (p Props) SetBytes(name string, data []byte) {
	part := 0
	for chunk := range slices.Chunk(data, binaryPart) {
		p[partName(name, part)] = Binary(chunk)
		part++
	}
}

// Bytes returns what [Props.SetBytes] stored.
func (p Props) Bytes(name string) []byte {
	var data []byte
	for _, part := range p.parts(name) {
		data, _ = base64.StdEncoding.AppendDecode(data, []byte(part)) // the service encoded it
	}
	return data
}

func (p Props) parts(name string) []string {
	var parts []string
	for {
		v, ok := p[partName(name, len(parts))]
		if !ok {
			return parts
		}
		parts = append(parts, v.Text())
	}
}

func partName(name string, part int) string {
	if part == 0 {
		return name
	}
	return name + "_" + strconv.Itoa(part)
}

// Check says why a table cannot hold p beside the given number of further
// properties and bytes. It names a field, the same one every time.
func (p Props) Check(moreProps, moreBytes int) error {
	var culprit string
	var cause error
	for name, v := range p {
		if err := CheckProp(name, v); err != nil && (cause == nil || name < culprit) {
			culprit, cause = name, err
		}
	}
	if cause != nil {
		return fmt.Errorf("field %.300q %w", culprit, cause)
	}
	if room := MaxProps - moreProps; len(p) > room {
		return fmt.Errorf("there are %d fields and a row holds %d; field %q is the first too many", len(p), room, slices.Sorted(maps.Keys(p))[room])
	}
	if room := MaxRowSize - moreBytes; !p.fits(room) {
		largest := slices.MaxFunc(slices.Sorted(maps.Keys(p)), func(a, b string) int { return len(p[a].JSON) - len(p[b].JSON) })
		return fmt.Errorf("the fields take %d bytes and a row holds %d (1 MiB at two bytes a character); the largest is field %q", p.Size(), room, largest)
	}
	return nil
}

// CheckProp says why a table cannot hold one property. The message reads on
// from the property's name.
func CheckProp(name string, v Value) error {
	if err := CheckColumn(name); err != nil {
		return err
	}
	if v.Type == TypeString && len(v.JSON) > MaxTextLength {
		if n := Length(v.Text()); n > MaxTextLength {
			return fmt.Errorf("is %d characters long; a column holds %d", n, MaxTextLength)
		}
	}
	if v.Type == TypeBinary {
		if n := base64.RawStdEncoding.DecodedLen(len(strings.TrimRight(v.Text(), "="))); n > maxBinary {
			return fmt.Errorf("is %d bytes long; a column holds %d", n, maxBinary)
		}
	}
	return nil
}

// fits spares nearly every row the exact count.
func (p Props) fits(room int) bool {
	bound := 0
	for name, v := range p {
		bound += 24 + 2*(len(name)+len(v.JSON))
	}
	return bound <= room || p.Size() <= room
}

// Size is what p counts towards [MaxRowSize], by the service's formula.
func (p Props) Size() int {
	size := 0
	for name, v := range p {
		size += 8 + 2*Length(name)
		switch v.Type {
		case TypeString:
			size += 4 + 2*Length(v.Text())
		case TypeBinary:
			size += 4 + base64.StdEncoding.DecodedLen(len(v.JSON))
		case TypeGUID:
			size += 16
		default:
			size += 8
		}
	}
	return size
}
