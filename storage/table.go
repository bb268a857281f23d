package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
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
