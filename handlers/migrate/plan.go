package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stokerhq/stoker/handlers/internal/collection"
	"github.com/stokerhq/stoker/handlers/migrate/internal/script"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

const (
	// A page starts small, since rows may be large, and grows to about pageBytes.
	firstPage, largestPage = 25, 500
	pageBytes              = 1 << 20

	// A plan ends early at any of these, so that a step stays short.
	planBytes = 4 << 20
	planRows  = 1500
	planTime  = 2 * time.Second

	// maxRounds is how often a row may be edited under a plan before it fails.
	maxRounds = 20
)

// plan runs the script on the next rows, and writes nothing.
func (p *part) plan(ctx context.Context, s *Script, at position) (*entry, error) {
	rows, last, err := p.nextRows(ctx, at)
	if err != nil {
		return nil, err
	}
	e := &entry{Next: at}
	n, err := p.evaluate(ctx, s, rows, e)
	if err == nil {
		err = p.place(ctx, e)
	}
	if err != nil {
		return nil, err
	}
	p.rows += len(rows)
	next := &e.Next
	if len(at.Retry) > 0 {
		next.Retry = nil
		for _, row := range rows[n:] {
			next.Retry = append(next.Retry, row.Key)
		}
	} else {
		next.Scanned, next.PageSize, next.Rounds = last && n == len(rows), nextPageSize(rows[:n], next.Counts), 0
		if n > 0 {
			next.After = &rows[n-1].Key
		}
	}
	if len(e.Attempts) == 0 {
		next.finishIfDone()
	}
	return e, nil
}

func (at *position) finishIfDone() {
	if at.Scanned && len(at.Retry) == 0 {
		at.Phase = finished
	}
}

func nextPageSize(rows []*storage.Row, c Counts) int {
	most, size := largestPage, 1
	if failing(c) { // so that the run can stop early
		most = firstPage
	}
	for _, row := range rows {
		size += sizeOf(row.Props)
	}
	return max(1, min(most, 20*len(rows), pageBytes*len(rows)/size))
}

// nextRows reads the rows to try again or, if there are none, the next page.
func (p *part) nextRows(ctx context.Context, at position) (rows []*storage.Row, last bool, err error) {
	s := p.session(p.run.Type)
	if len(at.Retry) > 0 {
		err = s.Rows().Read(ctx, at.Retry...)
		for _, id := range at.Retry {
			if row := s.Rows().Row(id); row != nil {
				rows = append(rows, row)
			}
		}
		return rows, false, err
	}
	q := storage.Query{Partition: s.Partition(), PageSize: firstPage}
	if at.After != nil {
		q.Filter, q.PageSize = storage.Where("RowKey", storage.Above, *at.After), at.PageSize
	}
	if p.gentle {
		q.PageSize = min(q.PageSize, storage.MaxTransactionRows)
	}
	for cursor := (storage.Cursor{}); ; {
		rows, cursor, err = p.store.account.Table(collection.Table).Page(ctx, q, cursor)
		if err != nil || len(rows) > 0 || cursor.Done() {
			s.Rows().Learn(rows...)
			return rows, cursor.Done(), err
		}
	}
}

// evaluate adds to e what the script makes of the first n rows.
func (p *part) evaluate(ctx context.Context, s *Script, rows []*storage.Row, e *entry) (n int, err error) {
	var sources []source
	var items []script.Item
	var places []int
	for i, row := range rows {
		if !marked(row, p.run.ID) { // else this run created it
			src := sourceOf(row)
			sources, places = append(sources, src), append(places, i)
			items = append(items, script.Item{Tenant: p.tenant, Type: p.run.Type, ID: row.Key, Fields: src.given})
		}
	}
	began, size, writes := time.Now(), 0, 0
	var results []script.Result
	for i, src := range sources {
		if size > planBytes || writes > planRows || len(results) == 0 && i > 0 && time.Since(began) > planTime {
			return places[i], nil
		}
		if len(results) == 0 {
			if results, err = p.pool.Run(ctx, script.Script{Code: s.code, Now: p.run.Started, Seed: p.run.ID}, items[i:]); err != nil {
				return 0, err
			}
		}
		a, err := p.attempt(src, results[0])
		switch results = results[1:]; {
		case err != nil:
			p.fail(e, src.Key, err)
		case a == nil:
			e.Next.Unchanged++
		default:
			e.Attempts = append(e.Attempts, *a)
			for _, c := range append(a.Created, a.Source) {
				size, writes = size+c.size(), writes+1
			}
		}
	}
	return len(rows), nil
}

func (p *part) fail(e *entry, id string, cause error) {
	e.Next.Failed++
	e.Notes = append(e.Notes, Event{Outcome: Failed, Item: jobs.Item{Tenant: p.tenant, Type: p.run.Type, ID: id}, Error: cause.Error()})
}

// attempt turns a script's result into writes. It is nil if there are none.
func (p *part) attempt(src source, result script.Result) (*attempt, error) {
	if result.Failure != "" {
		return nil, errors.New(result.Failure)
	}
	if !result.Replace && !result.Delete && len(result.Create) == 0 {
		return nil, nil
	}
	a := &attempt{Source: change{
		Type: p.run.Type, ID: src.Key, Before: imageOf(src.Row), Delete: result.Delete,
		Stamp: successor(collection.StampOf(src.Row), p.run.ID, p.run.ID),
	}}
	if !result.Delete {
		if !result.Replace {
			result.Fields = src.given // the row must still name the run, for undo
		}
		columns, err := src.columns(p.tenant, result.Fields)
		if err != nil || len(result.Create) == 0 && src.holds(columns) {
			return nil, err
		}
		if err := a.Source.fill(src.Partition, columns); err != nil {
			return nil, err
		}
	}
	for _, item := range result.Create {
		c, err := p.creation(src, item)
		if err != nil {
			return nil, fmt.Errorf("cannot create %.100s %.600q: %w", item.Type, item.ID, err)
		}
		a.Created = append(a.Created, c)
	}
	return a, nil
}

// creation has no version, so that any save or delete of the item outranks it.
func (p *part) creation(src source, item script.Item) (change, error) {
	c := change{Type: item.Type, ID: item.ID, Origin: origin(p.run.ID, p.run.Hash, jobs.Item{Type: p.run.Type, ID: src.Key})}
	c.Stamp = successor(collection.Stamp{}, p.run.ID, p.run.ID, c.Origin)
	target := jobs.Item{Tenant: p.tenant, Type: item.Type, ID: item.ID}
	if err := target.Validate(); err != nil {
		return c, err
	}
	columns, err := src.columns(p.tenant, item.Fields)
	if err == nil {
		err = columns.Check()
	}
	if err != nil {
		return c, err
	}
	err = c.fill(target.Collection().Partition(), columns)
	return c, err
}

func (c *change) fill(partition string, columns jobs.Columns) error {
	c.Fields, c.Stamp.Literal = columns.Props, collection.Literals(columns)
	_, err := seal(partition, c.ID, c.Fields, c.Stamp)
	return err
}

// place looks at where items are to be created. It ranks each above what has
// been there, and fails the attempts that would overwrite another's row.
func (p *part) place(ctx context.Context, e *entry) error {
	for itemType, ids := range idsByType(created(e.Attempts)) {
		s := p.session(itemType)
		// Tombstones are read second: a row that is being deleted has one before it goes.
		if err := s.Rows().Read(ctx, ids...); err != nil {
			return err
		}
		if err := s.ReadEntries(ctx, ids...); err != nil {
			return err
		}
		p.rows += len(ids)
	}
	taken := map[[2]string]bool{}
	e.Attempts = slices.DeleteFunc(e.Attempts, func(a attempt) bool {
		err := p.placeAll(a, taken)
		if err != nil {
			p.fail(e, a.Source.ID, err)
		}
		return err != nil
	})
	return nil
}

func (p *part) placeAll(a attempt, taken map[[2]string]bool) error {
	for i := range a.Created {
		c := &a.Created[i]
		s := p.session(c.Type)
		row, stamp, entry := s.Rows().Row(c.ID), s.Stamp(c.ID), s.Entry(c.ID)
		twice := slices.ContainsFunc(a.Created[:i], func(other change) bool { return other.key() == c.key() })
		ours := stamp.Run != "" && stamp.Marked(origin(stamp.Run, p.run.Hash, jobs.Item{Type: a.Source.Type, ID: a.Source.ID}))
		if twice || taken[c.key()] || row != nil && !ours && !entry.Buries(stamp.Rank) {
			return errTaken(*c)
		}
		if c.Before, c.Stamp.Rank = imageOf(row), stamp.Rank; entry.Buries(stamp.Rank) {
			c.Before, c.Stamp.Rank = nil, entry.Tomb
		}
		c.Stamp.Sub++
	}
	for _, c := range a.Created {
		taken[c.key()] = true
	}
	return nil
}

func errTaken(c change) error {
	return fmt.Errorf("cannot create %s %q: another item has that id", c.Type, c.ID)
}

func (c change) key() [2]string { return [2]string{c.Type, c.ID} }

func created(attempts []attempt) (all []change) {
	for _, a := range attempts {
		all = append(all, a.Created...)
	}
	return all
}

func idsByType(changes []change) map[string][]string {
	ids := map[string][]string{}
	for _, c := range changes {
		ids[c.Type] = append(ids[c.Type], c.ID)
	}
	return ids
}
