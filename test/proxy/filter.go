package proxy

import "strings"

// filter is what the proxy needs to know of a query's $filter.
type filter struct {
	comparisons int
	partition   string // if that is the only one named
	rowKeys     []string
}

func parseFilter(text string) filter {
	var f filter
	var field, operator string // the last two words
	manyPartitions := false
	for text != "" {
		if literal, rest, ok := cutLiteral(text); ok {
			switch {
			case field == "RowKey" && operator == "eq":
				f.rowKeys = append(f.rowKeys, literal)
			case field == "PartitionKey":
				manyPartitions = manyPartitions || operator != "eq" || f.partition != "" && f.partition != literal
				f.partition = literal
			}
			field, operator, text = "", "", rest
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
		field, operator, text = operator, text[:end], text[end:]
		switch operator {
		case "eq", "ne", "gt", "ge", "lt", "le":
			f.comparisons++
		}
	}
	if manyPartitions {
		f.partition = ""
	}
	return f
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
