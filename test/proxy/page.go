package proxy

import (
	"bytes"
	"encoding/base64"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	nextPartitionHeader = "X-Ms-Continuation-NextPartitionKey"
	nextRowHeader       = "X-Ms-Continuation-NextRowKey"

	// startToken continues a query from its beginning. Azurite's tokens are
	// keys in base64, and it reads this one as the empty key.
	startToken = "="
)

// emptyPage has no rows, and continues where the query would have begun.
func emptyPage(c *Call) *Reply {
	header := http.Header{"Content-Type": {jsonType}}
	header.Set(nextPartitionHeader, startToken)
	if token := c.Query.Get("NextPartitionKey"); token != "" {
		header.Set(nextPartitionHeader, token)
	}
	if token := c.Query.Get("NextRowKey"); token != "" {
		header.Set(nextRowHeader, token)
	}
	return &Reply{Status: http.StatusOK, Header: header, Body: []byte(`{"value":[]}`)}
}

// halveContinuation removes the row from a page's continuation if the page ends
// a partition, so that the query goes on from the same row without it.
func halveContinuation(page *Reply) (halved bool) {
	if !page.OK() || page.Header.Get(nextRowHeader) == "" {
		return false
	}
	rows := keysOf(page)
	if len(rows) == 0 {
		return false
	}
	if last := rows[len(rows)-1].PartitionKey; last == "" || last == nextKeys(page).PartitionKey {
		return false
	}
	page.Header.Del(nextRowHeader)
	return true
}

type rowKeys struct{ PartitionKey, RowKey string }

// keysOf returns each row's keys, which are empty if the query did not select them.
func keysOf(page *Reply) []rowKeys {
	var body struct {
		Value []rowKeys `json:"value"`
	}
	_ = json.Unmarshal(page.Body, &body) // an error has no rows
	return body.Value
}

// nextKeys returns the keys at which a query goes on, which are empty after its last page.
func nextKeys(page *Reply) rowKeys {
	partition, _ := base64.StdEncoding.DecodeString(page.Header.Get(nextPartitionHeader)) // Azurite's own
	row, _ := base64.StdEncoding.DecodeString(page.Header.Get(nextRowHeader))
	return rowKeys{string(partition), string(row)}
}

// rowsReturned counts the rows in a reply without decoding them.
func rowsReturned(c *Call, reply *Reply) int {
	switch {
	case c.Operation == GetEntity && reply.OK():
		return 1
	case c.Operation != QueryEntities || !reply.OK():
		return 0
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(reply.Body), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for dec.StackDepth() < 2 { // into the only array, "value"
		if _, err := dec.ReadToken(); err != nil {
			return 0
		}
	}
	rows := 0
	for dec.PeekKind() == '{' && dec.SkipValue() == nil {
		rows++
	}
	return rows
}
