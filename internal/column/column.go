// Package column fits values into the properties of a table row.
package column

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/stokerhq/stoker/storage"
)

// The limits of one row.
const (
	MaxPerRow     = 252
	MaxTextLength = 32000 // UTF-16 units: the service's 64 KiB, with a margin
	MaxRowSize    = 1 << 20

	maxNameLength = 255
	maxBinary     = 64 << 10
)

// CheckRow says why a table cannot hold p beside the given number of further
// properties and bytes. It names a field, the same one every time.
func CheckRow(p storage.Props, moreProps, moreBytes int) error {
	var culprit string
	var cause error
	for name, v := range p {
		if err := Check(name, v); err != nil && (cause == nil || name < culprit) {
			culprit, cause = name, err
		}
	}
	if cause != nil {
		return fmt.Errorf("field %.300q %w", culprit, cause)
	}
	return checkSize(p, p, moreProps, moreBytes)
}

// checkSize says why a row cannot hold so many properties, or such large ones.
// fields are what the properties store.
func checkSize(p, fields storage.Props, moreProps, moreBytes int) error {
	room := MaxRowSize - moreBytes
	if !fits(p, room) {
		names := slices.Sorted(maps.Keys(fields))
		largest := slices.MaxFunc(names, func(a, b string) int { return len(fields[a].JSON) - len(fields[b].JSON) })
		return fmt.Errorf("the fields take %d bytes and a row holds %d (1 MiB at two bytes a character); the largest is field %.300q", RowSize(p), room, largest)
	}
	room = MaxPerRow - moreProps
	if len(p) > room {
		columns := slices.DeleteFunc(slices.Sorted(maps.Keys(p)), isOverflowPart)
		room -= len(p) - len(columns)
		return fmt.Errorf("there are %d fields and a row holds %d; field %q is the first too many", len(columns), room, columns[room])
	}
	return nil
}

// Check says why a table cannot hold one property. The message is meant
// to follow the property's name.
func Check(name string, v storage.Value) error {
	if err := CheckName(name); err != nil {
		return err
	}
	if v.Type == storage.TypeString && len(v.JSON) > MaxTextLength {
		if n := storage.Length(v.Text()); n > MaxTextLength {
			return fmt.Errorf("is %d characters long; a column holds %d", n, MaxTextLength)
		}
	}
	if v.Type == storage.TypeBinary {
		if n := base64.RawStdEncoding.DecodedLen(len(strings.TrimRight(v.Text(), "="))); n > maxBinary {
			return fmt.Errorf("is %d bytes long; a column holds %d", n, maxBinary)
		}
	}
	return nil
}

// fits tries a quick upper bound first, which spares nearly every row the exact count.
func fits(p storage.Props, room int) bool {
	bound := 0
	for name, v := range p {
		bound += 24 + 2*(len(name)+len(v.JSON))
	}
	return bound <= room || RowSize(p) <= room
}

// RoomForText returns how many characters one more property can have beside p, whatever the row's keys.
func RoomForText(p storage.Props) int {
	const room = MaxRowSize - 2<<10 - 512 // Two keys take up to 1 KiB each. The rest is a margin.
	if fits(p, room-2*MaxTextLength) {
		return MaxTextLength
	}
	return (room - RowSize(p)) / 2
}

// RowSize is what p counts towards [MaxRowSize], by the service's formula.
func RowSize(p storage.Props) int {
	size := 0
	for name, v := range p {
		size += 8 + 2*storage.Length(name)
		switch v.Type {
		case storage.TypeString:
			size += 4 + 2*storage.Length(v.Text())
		case storage.TypeBinary:
			size += 4 + base64.StdEncoding.DecodedLen(len(v.JSON))
		case storage.TypeGUID:
			size += 16
		default:
			size += 8
		}
	}
	return size
}

// CheckName says why name cannot be a property's name.
func CheckName(name string) error {
	switch {
	case name == "PartitionKey" || name == "RowKey" || name == "Timestamp":
		return errors.New("is a name that the table keeps for itself")
	case name == "__proto__": // Azure's JavaScript SDK cannot read such a column, and Azurite drops it.
		return errors.New("is a name that JavaScript takes for an object's prototype")
	case len(name) > maxNameLength && storage.Length(name) > maxNameLength:
		return fmt.Errorf("has a name over %d characters", maxNameLength)
	}
	valid := name != ""
	for i, r := range name { // C#'s rule for identifiers
		first := r == '_' || unicode.IsLetter(r) || unicode.Is(unicode.Nl, r)
		valid = valid && (first || i > 0 && unicode.In(r, unicode.Nd, unicode.Mn, unicode.Mc, unicode.Pc))
	}
	if !valid {
		return errors.New("is not a valid column name; use letters, digits and _, and start with no digit")
	}
	return nil
}

// ISOTime returns the string value that JavaScript's toISOString gives for t.
func ISOTime(t time.Time) storage.Value {
	return storage.String(t.UTC().Format("2006-01-02T15:04:05.000Z"))
}
