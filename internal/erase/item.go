package erase

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stokerhq/stoker/internal/collection"
	"github.com/stokerhq/stoker/internal/column"
	"github.com/stokerhq/stoker/internal/dead"
	"github.com/stokerhq/stoker/internal/erasure"
	"github.com/stokerhq/stoker/internal/history"
	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/internal/mediaindex"
	"github.com/stokerhq/stoker/internal/result"
	"github.com/stokerhq/stoker/internal/stores"
	"github.com/stokerhq/stoker/internal/waiting"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

// Item is one item, with its versions and the files in its folder that nothing else uses.
type Item struct {
	jobs.Item

	// KeepFiles leaves all the files in its folder alone.
	KeepFiles bool
}

func (i Item) subjects(ctx context.Context, r *run) ([]erasure.Subject, error) {
	subjects := []erasure.Subject{erasure.Item(i.Item)}
	for row, err := range r.scan(ctx, ledger.Table, i.creationReceipts()) {
		if err != nil {
			return nil, err
		}
		if jobKey, ok := ledger.JobKeyOf(row, ledger.CreateKind, i.Type); ok {
			subjects = append(subjects, erasure.Creation(i.Collection(), jobKey))
		}
	}
	if err := i.chooseFiles(ctx, r); err != nil {
		return nil, err
	}
	for _, path := range r.report.Files {
		subjects = append(subjects, erasure.File(i.Tenant, path))
	}
	return subjects, nil
}

// creationReceipts selects the receipts that may be of the content.create that made the item.
func (i Item) creationReceipts() storage.Query {
	query := ledger.Receipts.Query(i.Tenant)
	query.Filter = query.Filter.And(storage.Where("decision", storage.Equal, i.ID))
	return query
}

// steps names every store, so that whoever adds one must decide what an item has in it.
func (i Item) steps() []step {
	return []step{
		// The item's row, its versions and its letters name the jobs whose outcomes these are.
		{"outcomes", i.eraseOutcomes},

		{"items", i.eraseRow},
		{"earlier versions of items", i.eraseVersions},
		{"dead letters", func(ctx context.Context, r *run, _ stores.Store) error { return r.eraseLetters(ctx, i.Tenant) }},
		{"the bodies of large dead letters", func(ctx context.Context, r *run, _ stores.Store) error {
			return r.eraseBodies(ctx, dead.Container, dead.BlobPrefix(i.Tenant), i.Tenant)
		}},
		{"dead letters that hold a whole message", eraseLettersWithoutTenant},
		{"waiting jobs", func(ctx context.Context, r *run, _ stores.Store) error { return r.eraseWaiting(ctx, i.Tenant) }},
		{"the bodies of large waiting jobs", func(ctx context.Context, r *run, _ stores.Store) error {
			return r.eraseBodies(ctx, waiting.Container, waiting.BlobPrefix(i.Tenant), i.Tenant)
		}},
		{"jobs that are too large for a message", erasePayloads},
		{"the logs and old rows of migrations", i.eraseFromJournals},
		{"the results of migrations", i.eraseFromMigrationEnds},
		{"checkpoints of long jobs", i.eraseCheckpoints},

		{"media", i.eraseFiles},
		{"deleted media", i.eraseTrashedFiles},
		{"deleted media whose paths are too long for their names", nil},
		{"the media index", i.eraseIndexRows},
		{"tombstones, references, totals and receipts", i.eraseLedgerRows},

		// An item has no part in these.
		{"form submissions", nil},
		{"the last sequential ids", nil},
		{"the application's tenants", nil},
		{"the application's modules", nil},
		{"the application's roles", nil},
		{"the application's log of changes to roles", nil},
		{"the times of jobs from fast clocks", nil},
		{"pauses", nil},
		{"each migration's list of tenants", nil},
	}
}

// eraseRow deletes the item as a job would, so that its pictures are counted
// down and receivers hear of it, but keeps no version.
func (i Item) eraseRow(ctx context.Context, r *run, _ stores.Store) error {
	session := collection.Open(r.Account, i.Collection())
	session.Retention = history.Off
	if err := session.Rows().Read(ctx, i.ID); err != nil {
		return err
	}
	item := session.Item(i.ID)
	rows := 0
	if item.Row != nil {
		rows = 1
	}
	return r.change(rows, func() error {
		if err := session.ReadEntries(ctx, i.ID); err != nil {
			return err
		}
		item = session.Item(i.ID)
		if item.Row == nil && item.Entry.ID == "" {
			return nil
		}
		nanos := max(r.mark.Began.UnixNano(), item.Stamp.Latest().Nanos+1, item.Entry.Tombstone.Nanos+1)
		rank := collection.Rank{Version: jobs.At(time.Unix(0, nanos)), Kind: collection.DeleteKind}
		// An interrupted erasure may have removed the row and announced nothing.
		always := func(collection.Item) (collection.Author, bool) { return collection.Author{}, true }
		results, err := session.Commit(ctx, []collection.Change{{ID: i.ID, Delete: rank, Earliest: rank, Latest: rank, NeedsEntry: true, Author: always}})
		if err != nil {
			return err
		}
		if results[0].Row != nil {
			return errors.New("the application has written the item meanwhile")
		}
		// A link to no blob leaves a total, whose path came from the item's text.
		_, err = mediaindex.Open(r.Account, i.Tenant).DropEmpty(ctx, item.Entry.Refs...)
		return err
	})
}

func (i Item) eraseVersions(ctx context.Context, r *run, _ stores.Store) error {
	for _, query := range history.RowsOf(i.Item) {
		if err := r.deleteQuery(ctx, history.Table, query); err != nil {
			return err
		}
	}
	return nil
}

// eraseOutcomes removes those of the jobs that are known to have been about the
// item, and those whose errors name it. An outcome does not say what its job was.
func (i Item) eraseOutcomes(ctx context.Context, r *run, _ stores.Store) error {
	keys, err := i.outcomeKeys(ctx, r)
	if err != nil {
		return err
	}
	named := fmt.Sprintf("item %q", i.ID)
	err = r.deleteWhere(ctx, result.Table, storage.Query{Partition: i.Tenant}, func(row *storage.Row) bool {
		shortKey, _, _ := strings.Cut(row.Key, "-")
		return keys[shortKey] || strings.Contains(result.Decode[string](row.Props).Error, named) || namesFile(r, row)
	})
	if err != nil {
		return err
	}
	return r.deleteWhere(ctx, result.Table, storage.Query{Partition: result.NoTenant}, func(row *storage.Row) bool { return namesFile(r, row) })
}

// namesFile reports whether an outcome names one of the files that are erased, as a repair's report may.
func namesFile(r *run, outcome *storage.Row) bool {
	record := result.Decode[string](outcome.Props)
	text := record.Value + record.Error
	return slices.ContainsFunc(r.report.Files, func(path string) bool { return strings.Contains(text, quoted(path)) })
}

// outcomeKeys returns the RowKeys under which the item's known jobs have their outcomes.
func (i Item) outcomeKeys(ctx context.Context, r *run) (map[string]bool, error) {
	keys := map[string]bool{}
	timeline, err := collection.Open(r.Account, i.Collection()).Timeline(ctx, i.ID)
	if ignoreAbsent(err) != nil {
		return nil, err
	}
	for _, version := range timeline {
		keys[storage.Digest(version.Job)] = true
		if version.Deletion != nil {
			keys[storage.Digest(version.Deletion.Job)] = true
		}
	}
	err = r.eachErasedLetter(ctx, i.Tenant, func(letter *dead.Letter, _ erasure.Verdict) error {
		keys[storage.Digest(letter.ID)] = true
		return nil
	})
	return keys, ignoreAbsent(err)
}

// eraseCheckpoints removes those that name the item. A migration then goes on
// from its journal, and a repair starts again. The team's own jobs keep theirs
// while they run, because they could not tell where they were.
func (i Item) eraseCheckpoints(ctx context.Context, r *run, _ stores.Store) error {
	return r.deleteWhere(ctx, ledger.Table, ledger.Checkpoints.Query(), func(row *storage.Row) bool {
		state := column.Long(row.Props, "state")
		if hasStringStarting(state, collection.Folder(i.Item)) {
			return true
		}
		done := row.Props["done"] == storage.Bool(true)
		return done && row.Props["tenant"].Text() == i.Tenant && strings.Contains(state, quoted(i.ID))
	})
}

// eraseLedgerRows also removes the tombstone, which names the item. The marks do its work.
func (i Item) eraseLedgerRows(ctx context.Context, r *run, _ stores.Store) error {
	keys := map[string]bool{ledger.ItemKey(i.Type, i.ID): true}
	for _, path := range r.report.Files {
		keys[ledger.TotalKey(storage.Digest(path))] = true
	}
	if err := r.deleteKeys(ctx, ledger.Table, i.Tenant, slices.Sorted(maps.Keys(keys))); err != nil {
		return err
	}
	return r.deleteWhere(ctx, ledger.Table, i.creationReceipts(), func(row *storage.Row) bool {
		_, isCreation := ledger.JobKeyOf(row, ledger.CreateKind, i.Type)
		return isCreation
	})
}
