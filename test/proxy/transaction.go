package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"mime"
	"net/url"
	"strings"
)

// parseTransaction reads an OData batch of one changeset. It slices the body
// where mime/multipart would copy it and build a header map for every row.
func parseTransaction(contentType string, body []byte) ([]row, error) {
	changesets, err := splitParts(contentType, body)
	if err != nil {
		return nil, err
	}
	if len(changesets) != 1 {
		return nil, fmt.Errorf("the batch has %d parts, not one changeset", len(changesets))
	}
	header, changeset := cutHeader(changesets[0])
	parts, err := splitParts(headerValue(header, "Content-Type"), changeset)
	if err != nil {
		return nil, err
	}
	if len(parts) == 0 {
		return nil, errors.New("the changeset is empty")
	}
	rows := make([]row, len(parts))
	for i, part := range parts {
		rows[i] = parseOperation(part)
	}
	return rows, nil
}

func parseOperation(part []byte) row {
	_, request := cutHeader(part)
	header, body := cutHeader(request)
	line, _, _ := bytes.Cut(header, []byte("\r\n"))
	words := strings.Split(string(line), " ")
	if len(words) != 3 {
		return row{malformed: fmt.Errorf("%q is not a request line", line)}
	}
	target, _, _ := strings.Cut(words[1], "?")
	// The last slash before the keys, which may hold slashes of their own.
	table, _, _ := strings.Cut(target, "(")
	path, err := url.PathUnescape(target[strings.LastIndexByte(table, '/')+1:])
	if err != nil {
		return row{malformed: err}
	}
	return parseRow(words[0], path, bytes.TrimSpace(body))
}

// splitParts returns the parts of a multipart body, each with its header.
func splitParts(contentType string, body []byte) ([][]byte, error) {
	_, params, err := mime.ParseMediaType(contentType)
	if err != nil || params["boundary"] == "" {
		return nil, fmt.Errorf("content type %q names no boundary", contentType)
	}
	delimiter := []byte("\r\n--" + params["boundary"])
	_, body, _ = bytes.Cut(body, delimiter[2:])
	var parts [][]byte
	for !bytes.HasPrefix(body, []byte("--")) {
		part, rest, ok := bytes.Cut(body, delimiter)
		if !ok {
			return nil, fmt.Errorf("boundary %q is not closed", params["boundary"])
		}
		parts, body = append(parts, bytes.TrimPrefix(part, []byte("\r\n"))), rest
	}
	return parts, nil
}

func cutHeader(message []byte) (header, body []byte) {
	header, body, _ = bytes.Cut(message, []byte("\r\n\r\n"))
	return header, body
}

func headerValue(header []byte, name string) string {
	for line := range strings.Lines(string(header)) {
		if key, value, _ := strings.Cut(line, ":"); strings.EqualFold(key, name) {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
