package storage

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/go-json-experiment/json"
)

// Table is one table of an account.
//
// Rows travel over the SDK's pipeline but not through aztables, which rounds
// large integers, misaddresses keys with apostrophes in transactions, hides the
// failing operation and the ETags, and takes a cut-off reply for success.
type Table struct {
	*resource

	mu            sync.Mutex
	recent, older map[string]*Partition
	probeCredit   float64      // see habit
	absent        map[byte]int // as in habit, over all partitions
}

// Table returns the named table, which need not exist yet.
func (a *Account) Table(name string) *Table {
	r := a.resource(TableKind, name)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.opened[name] == nil {
		a.opened[name] = &Table{resource: r, recent: map[string]*Partition{}, absent: map[byte]int{}}
	}
	return a.opened[name]
}

// Partition is the rows of a table that share a PartitionKey: the reach of a
// transaction, and the unit that the service throttles.
type Partition struct {
	table  *Table
	key    string
	pace   pace
	habits map[byte]*habit // guarded by table.mu
}

// rememberedPartitions bounds what a table keeps about pace and habits. Up to
// twice as many are held, and the longest unused are forgotten.
const rememberedPartitions = 4096

// Partition returns one partition of t.
func (t *Table) Partition(key string) *Partition {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p := t.recent[key]; p != nil {
		return p
	}
	p := t.older[key]
	if p == nil {
		p = &Partition{table: t, key: strings.Clone(key), habits: map[byte]*habit{}}
	}
	if len(t.recent) == rememberedPartitions {
		t.recent, t.older = map[string]*Partition{}, t.recent
	}
	t.recent[p.key] = p
	return p
}

// Get reads one row, or fails with [ErrNotFound].
func (p *Partition) Get(ctx context.Context, key string) (*Row, error) {
	if err := p.checkKeys(key); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotFound, err)
	}
	return fetch(ctx, p.table.resource, operation{name: "table.get", pace: &p.pace}, func(ctx context.Context) (*Row, error) {
		header, body, err := p.table.send(ctx, tableCall{method: http.MethodGet, path: p.path(key)})
		if err != nil {
			return nil, err
		}
		row, err := parseEntity(newDecoder(body))
		if err != nil {
			return nil, err
		}
		row.Partition, row.Key, row.ETag = p.key, key, cmp.Or(header.Get("ETag"), row.ETag)
		return row, nil
	})
}

// Find is [Partition.Get] with nil for a row that does not exist.
func (p *Partition) Find(ctx context.Context, key string) (*Row, error) {
	row, err := p.Get(ctx, key)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	return row, err
}

func (p *Partition) checkKeys(key string) error {
	switch {
	case impossibleKey(p.key):
		return fmt.Errorf("the PartitionKey %w", CheckKey(p.key))
	case impossibleKey(key):
		return fmt.Errorf("the RowKey %w", CheckKey(key))
	}
	return nil
}

func (p *Partition) path(key string) string {
	return p.table.Name + "(PartitionKey='" + escape(quoteInner(p.key)) + "',RowKey='" + escape(quoteInner(key)) + "')"
}

func quoteInner(s string) string { return strings.ReplaceAll(s, "'", "''") }

func escape(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }

const (
	acceptRows = "application/json;odata=minimalmetadata"
	jsonType   = "application/json"
)

type tableCall struct {
	method, path, query string
	ifMatch             string
	contentType         string
	body                []byte

	// limit, if set, is where the reply's body is cut off.
	limit int64
}

// url holds the SAS, if any. It must not be logged.
func (t *Table) url(path, query string) string {
	target := t.account.Endpoint(TableKind) + "/" + path
	if query = strings.Trim(query+"&"+t.account.conn.sas, "&"); query != "" {
		target += "?" + query
	}
	return target
}

// send makes one try of a call to the table service.
func (t *Table) send(ctx context.Context, c tableCall) (http.Header, []byte, error) {
	req, err := runtime.NewRequest(ctx, c.method, t.url(c.path, c.query))
	if err != nil {
		return nil, nil, err
	}
	header := req.Raw().Header
	header.Set("x-ms-version", "2019-02-02")
	header.Set("DataServiceVersion", "3.0")
	header.Set("Accept", acceptRows)
	if c.ifMatch != "" {
		header.Set("If-Match", c.ifMatch)
	}
	if c.method == http.MethodPost && c.contentType == jsonType {
		header.Set("Prefer", "return-no-content")
	}
	if c.body != nil {
		if err := req.SetBody(streaming.NopCloser(bytes.NewReader(c.body)), c.contentType); err != nil {
			return nil, nil, err
		}
	}
	runtime.SkipBodyDownload(req)
	resp, err := t.account.rows.Do(req)
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, cmp.Or(c.limit, math.MaxInt64)))
	if err != nil {
		return nil, nil, err
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		e := tableError(resp.StatusCode, body)
		e.Code = cmp.Or(e.Code, resp.Header.Get("x-ms-error-code"))
		e.retryAfter = retryAfter(resp.Header.Get("Retry-After"))
		return nil, nil, e
	}
	return resp.Header, body, nil
}

// tableError reads an OData error. In a transaction its message starts with
// the failing operation's index.
func tableError(status int, body []byte) *Error {
	var reply struct {
		Error struct {
			Code    string `json:"code"`
			Message struct {
				Value string `json:"value"`
			} `json:"message"`
		} `json:"odata.error"`
	}
	_ = json.UnmarshalDecode(newDecoder(body), &reply) // a gateway may answer in any form; the status is enough
	e := &Error{Status: status, Code: reply.Error.Code, index: -1}
	message, _, _ := strings.Cut(reply.Error.Message.Value, "\n")
	if prefix, rest, ok := strings.Cut(message, ":"); ok {
		if index, err := strconv.Atoi(prefix); err == nil {
			e.index, message = index, rest
		}
	}
	e.Message = redact(message)
	return e
}
