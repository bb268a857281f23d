package proxy

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Call is one request to storage. Hooks must not change it.
type Call struct {
	Service   Service
	Operation Operation
	Resource  string   // the table, queue or container
	Name      string   // the blob's name or the message's id
	Partition string   // of the rows, or the one that a query's filter names
	RowKeys   []string // in order; for a query, those its filter compares with eq

	Method string
	URI    string // path and query, as sent
	Query  url.Values
	Header http.Header
	Body   []byte

	ctx       context.Context
	host      string
	rows      []row // what a table call addresses by key
	filter    filter
	malformed error // why a table call could not be understood
}

// Context ends when the proxy closes, but not when the client gives up. A hook
// that blocks should watch it.
func (c *Call) Context() context.Context { return c.ctx }

// Writes reports whether the call's method is one that changes data. Receiving
// messages does not count.
func (c *Call) Writes() bool { return c.Method != http.MethodGet && c.Method != http.MethodHead }

func (c *Call) String() string {
	parts := append([]string{string(c.Operation), c.Resource, c.Name, c.Partition}, c.RowKeys[:min(len(c.RowKeys), 3)]...)
	if len(c.RowKeys) > 3 {
		parts = append(parts, "…")
	}
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
}

func (c *Call) sleep(d time.Duration) {
	if d <= 0 {
		return
	}
	select {
	case <-time.After(d):
	case <-c.ctx.Done():
	}
}

func readCall(ctx context.Context, service Service, r *http.Request) (*Call, error) {
	body, err := readAll(r.Body, r.ContentLength)
	if err != nil {
		return nil, err
	}
	c := &Call{
		Service: service, Operation: Other,
		Method: r.Method, URI: r.RequestURI, Query: r.URL.Query(), Header: r.Header, Body: body,
		ctx: ctx, host: r.Host,
	}
	_, path, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/") // after the account
	switch service {
	case Blob:
		c.describeBlob(path)
	case Queue:
		c.describeQueue(path)
	case Table:
		c.describeTable(path)
	}
	return c, nil
}

// route is what tells operations apart: the method, the kind of thing that the
// path names, and the "comp" parameter.
type route struct{ method, target, comp string }
