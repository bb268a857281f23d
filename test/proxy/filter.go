package proxy

import (
	"slices"
	"strings"
)

// filter is what the proxy needs to know of a query's $filter.
type filter struct {
	comparisons []comparison
	branches    bool // it has an "or" or a "not"
}

type comparison struct {
	field, operator string
	value           string // empty unless it is a string
}

func (c comparison) String() string {
	return c.field + " " + c.operator + " '" + strings.ReplaceAll(c.value, "'", "''") + "'"
}

func parseFilter(text string) filter {
	var f filter
	var previous string
	for text != "" {
		if literal, rest, ok := cutLiteral(text); ok {
			if n := len(f.comparisons); n > 0 && f.comparisons[n-1].operator == previous {
				f.comparisons[n-1].value = literal
			}
			previous, text = "", rest
			continue
		}
		end := strings.IndexAny(text, " ()'")
		if end == 0 {
			text = text[1:]
			continue
		}
		if end < 0 {
			end = len(text)
		}
		word := text[:end]
		switch word {
		case "eq", "ne", "gt", "ge", "lt", "le":
			f.comparisons = append(f.comparisons, comparison{field: previous, operator: word})
		case "or", "not":
			f.branches = true
		}
		previous, text = word, text[end:]
	}
	return f
}

func (f filter) on(field string) []comparison {
	return slices.DeleteFunc(slices.Clone(f.comparisons), func(c comparison) bool { return c.field != field })
}

// partition returns the one that the filter names, if it names only one.
func (f filter) partition() string {
	if named := slices.Compact(f.on("PartitionKey")); len(named) == 1 && named[0].operator == "eq" {
		return named[0].value
	}
	return ""
}

// rowKeys returns those that are compared with eq.
func (f filter) rowKeys() (keys []string) {
	for _, c := range f.on("RowKey") {
		if c.operator == "eq" {
			keys = append(keys, c.value)
		}
	}
	return keys
}

// keyRange returns the part of the filter that Azure's index can serve, and
// whether that is all of it. Azure reads every row in the range to try the rest.
func (f filter) keyRange() (text string, whole bool) {
	var served []comparison
	switch pinned := f.partition() != ""; {
	case f.branches && !pinned:
	case f.branches || !pinned:
		served = f.on("PartitionKey")
	default:
		served = append(f.on("PartitionKey"), f.on("RowKey")...)
	}
	var parts []string
	for _, c := range served {
		if c.operator != "ne" {
			parts = append(parts, c.String())
		}
	}
	return strings.Join(parts, " and "), len(parts) == len(f.comparisons)
}

// cutLiteral takes an OData string, in which apostrophes are doubled, off the front of s.
func cutLiteral(s string) (value, rest string, ok bool) {
	if !strings.HasPrefix(s, "'") {
		return "", s, false
	}
	for i := 1; i < len(s); i++ {
		if s[i] != '\'' {
			continue
		}
		if !strings.HasPrefix(s[i+1:], "'") {
			return strings.ReplaceAll(s[1:i], "''", "'"), s[i+1:], true
		}
		i++
	}
	return "", s, false
}
