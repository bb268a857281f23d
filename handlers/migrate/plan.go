package migrate

import (
	"context"
	"slices"
	"time"

	"github.com/stokerhq/stoker/handlers/migrate/internal/script"
	"github.com/stokerhq/stoker/internal/collection"
	"github.com/stokerhq/stoker/storage"
)

const (
	// The first chunk has few rows, because they may be large. Later chunks grow to about chunkBytes.
	firstChunk, largestChunk = 25, 500
	chunkBytes               = 1 << 20

	// A plan ends early when it reaches any of these limits, so that a step stays short.
	planBytes = 4 << 20
	planRows  = 1500
	planTime  = 2 * time.Second

	// An item fails once its row has been edited between the read and the write maxRounds times.
	maxRounds = 20
)

// plan runs the script on the next rows, and writes nothing.
func (t *tenantStep) plan(ctx context.Context, s *Script, at position) (*journalBlob, error) {
	readAt := time.Now()
	rows, last, err := t.nextRows(ctx, at)
	if err != nil {
		return nil, err
	}
	e := &journalBlob{Next: at}
	var sources []source
	for _, row := range rows {
		if !hasNote(row, t.run.ID) { // A row with the note is one that this run created.
			sources = append(sources, sourceOf(row))
		}
	}
	evaluated, err := t.evaluate(ctx, s, sources, e)
	if err != nil {
		return nil, err
	}
	n := len(rows)
	if evaluated < len(sources) {
		n = slices.Index(rows, sources[evaluated].Row)
	}
	if err := t.checkTargets(ctx, e); err != nil {
		return nil, err
	}
	t.rows += len(rows)
	next := &e.Next
	if len(at.Retry) > 0 {
		next.Retry = nil
		for _, row := range rows[n:] {
			next.Retry = append(next.Retry, row.Key)
		}
	} else {
		next.Scanned = last && n == len(rows)
		next.ChunkSize = nextChunkSize(rows[:n], next.Counts)
		next.Rounds = 0
		next.ReadAt = readAt
		if n > 0 {
			next.After = &rows[n-1].Key
		}
	}
	if len(e.Attempts) == 0 {
		next.finishIfDone()
	}
	return e, nil
}

// nextChunkSize estimates from one chunk how many rows make chunkBytes. A chunk grows
// at most twentyfold, because a few rows say little about the sizes of the rest.
func nextChunkSize(rows []*storage.Row, c Counts) int {
	most := largestChunk
	size := 1
	if failing(c) { // Small chunks let a failing run stop early.
		most = firstChunk
	}
	for _, row := range rows {
		size += sizeOf(row.Props)
	}
	return max(1, min(most, 20*len(rows), chunkBytes*len(rows)/size))
}

// nextRows reads the rows to try again or, if there are none, the next chunk.
func (t *tenantStep) nextRows(ctx context.Context, at position) (rows []*storage.Row, last bool, err error) {
	s := t.session(t.run.Type)
	if len(at.Retry) > 0 {
		err = s.Rows().Read(ctx, at.Retry...)
		for _, id := range at.Retry {
			if row := s.Rows().Row(id); row != nil {
				rows = append(rows, row)
			}
		}
		return rows, false, err
	}
	q := storage.Query{Partition: s.Partition(), PageSize: firstChunk}
	if at.After != nil {
		q.Filter = storage.Where("RowKey", storage.Above, *at.After)
		q.PageSize = at.ChunkSize
	}
	if t.gentle {
		q.PageSize = min(q.PageSize, storage.MaxTransactionRows)
	}
	for cursor := (storage.Cursor{}); ; {
		rows, cursor, err = t.store.account.Table(collection.Table).Page(ctx, q, cursor)
		if err != nil || len(rows) > 0 || cursor.Done() {
			s.Rows().Learn(rows...)
			return rows, cursor.Done(), err
		}
	}
}

// evaluate runs the script on the sources and adds the results to a plan, until
// the plan is full. It returns how many of the sources it has dealt with.
func (t *tenantStep) evaluate(ctx context.Context, s *Script, sources []source, e *journalBlob) (n int, err error) {
	items := make([]script.Item, len(sources))
	for i, src := range sources {
		items[i] = script.Item{Tenant: t.tenant, Type: t.run.Type, ID: src.Key, Fields: src.given}
	}
	read := t.reader()
	began := time.Now()
	var size, writes int
	var results []script.Result // These are for sources[i:], as far as the script has got.
	for i, src := range sources {
		outOfTime := len(results) == 0 && i > 0 && time.Since(began) > planTime
		if outOfTime || size > planBytes || writes > planRows {
			return i, nil
		}
		if len(results) == 0 {
			results, err = t.pool.Run(ctx, script.Script{Code: s.code, Now: t.run.Started, Seed: t.run.ID}, items[i:], read)
			if err != nil {
				return 0, err
			}
		}
		result := results[0]
		results = results[1:]
		for _, line := range result.Console {
			size += len(line)
		}
		for _, c := range t.addResult(e, src, result) {
			size += c.size()
			writes++
		}
	}
	return len(sources), nil
}

// addResult adds one item's result to a plan, and returns the writes that it takes.
func (t *tenantStep) addResult(e *journalBlob, src source, result script.Result) []change {
	a, err := t.attemptFor(src, result)
	if err != nil {
		t.fail(e, src.Key, err, result.Console)
		return nil
	}
	if a == nil {
		t.leave(e, src.Key, result.Console)
		return nil
	}
	e.Attempts = append(e.Attempts, *a)
	return slices.Concat([]change{a.Source}, a.Created, a.shared)
}
