package proxy

import (
	"encoding/base64"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

const (
	maxKeyBytes   = 1 << 10
	maxNameLength = 255
	maxProperties = 252
	maxValueBytes = 64 << 10
	maxRowBytes   = 1 << 20

	// rowOverhead is a row's own 4 bytes and its Timestamp property.
	rowOverhead = 4 + 8 + 2*len("Timestamp") + 8
)

// checkRow sees only what was sent, so a merge can still grow a stored row past
// the limits. Sizes follow Microsoft's formula for a row's billed size.
func checkRow(r row) *Violation {
	if r.malformed != nil {
		return badRequest("InvalidInput", "%v", r.malformed)
	}
	size, count := rowOverhead, 0
	for _, key := range []string{r.partition, r.key} {
		if v := checkKey(key); v != nil {
			return v
		}
		size += utf16Bytes(key)
	}
	for _, p := range r.properties {
		if v := checkName(p.name); v != nil {
			return v
		}
		if p.kind == 'n' {
			continue // null is not stored
		}
		n, v := measure(p, r.types[p.name])
		if v != nil {
			return v
		}
		size += 8 + utf16Bytes(p.name) + n
		count++
	}
	switch {
	case count > maxProperties:
		return badRequest("TooManyProperties", "the row has %d properties; the limit is %d", count, maxProperties)
	case size > maxRowBytes:
		return badRequest("EntityTooLarge", "the row has %d bytes; the limit is %d", size, maxRowBytes)
	}
	return nil
}

func checkKey(key string) *Violation {
	switch {
	case utf16Bytes(key) > maxKeyBytes:
		return badRequest("OutOfRangeInput", "a key has %d bytes as UTF-16; the limit is %d", utf16Bytes(key), maxKeyBytes)
	case strings.ContainsAny(key, `/\#?`) || strings.ContainsFunc(key, unicode.IsControl):
		return badRequest("OutOfRangeInput", `key %q holds / \ # ? or a control character`, key)
	}
	return nil
}

func checkName(name string) *Violation {
	switch {
	case utf16Bytes(name) > 2*maxNameLength:
		return badRequest("PropertyNameTooLong", "property name %.40q… has over %d characters", name, maxNameLength)
	case !isIdentifier(name):
		return badRequest("PropertyNameInvalid", "property name %q is not a C# identifier", name)
	}
	return nil
}

func isIdentifier(name string) bool {
	for i, r := range name {
		starts := r == '_' || unicode.IsLetter(r) || unicode.Is(unicode.Nl, r)
		if !starts && (i == 0 || !unicode.In(r, unicode.Nd, unicode.Pc, unicode.Mn, unicode.Mc, unicode.Cf)) {
			return false
		}
	}
	return name != ""
}

// measure returns the stored size of a value, or why it cannot be stored.
func measure(p property, edmType string) (int, *Violation) {
	var size int
	switch {
	case p.kind == 't' || p.kind == 'f':
		return 1, nil
	case p.kind == '0' && edmType != "Edm.Double" && !strings.ContainsAny(p.text, ".eE"):
		if _, err := strconv.ParseInt(p.text, 10, 32); err != nil {
			return 0, badRequest("InvalidInput", "property %q: %s is past Int32; send Int64 as an annotated string", p.name, p.text)
		}
		return 4, nil
	case p.kind == '0' || edmType == "Edm.Double" || edmType == "Edm.Int64" || edmType == "Edm.DateTime":
		return 8, nil
	case edmType == "Edm.Guid":
		return 16, nil
	case edmType == "Edm.Binary":
		size = base64.RawStdEncoding.DecodedLen(len(strings.TrimRight(p.text, "=")))
	default:
		size = utf16Bytes(p.text)
	}
	if size > maxValueBytes {
		return 0, badRequest("PropertyValueTooLarge", "property %q has %d bytes; the limit is %d", p.name, size, maxValueBytes)
	}
	return 4 + size, nil
}

func utf16Bytes(s string) int {
	units := 0
	for _, r := range s {
		units += utf16.RuneLen(r)
	}
	return 2 * units
}
