package mediaindex

import (
	"context"
	"slices"

	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/storage"
)

// task is the work on one blob, which takes one or more rounds.
type task struct {
	hash string
	path string // empty if neither the caller nor the total knows it

	hinted    bool // the blob itself may have changed, not only its total
	recount   bool // the application's own count is to be dropped
	deleting  bool // the caller is the media.delete, and can report that it was cancelled
	checkBlob bool // the next round must check the blob, even if it has a row

	expectGone bool // the blob has yet to be checked, and has probably been deleted

	changed bool  // the row was removed, or given a new description of the blob
	locked  error // why the service refused to move the blob

	findings
}

// findings are what one round has learned about a task.
type findings struct {
	ordered  *blobstore.Blob // the blob as this session saw it when it ordered its delete
	unlisted bool            // a listing that was made after the row was read lacks the blob
	missing  bool            // the blob was checked, and is not there
	blob     *blobstore.Blob // the blob's properties, read only if its total has a TrashETag
	inserted bool            // this round may have inserted the row
	again    bool            // the rest of this round is skipped, and another follows
}

// tasksFor returns a task for each hash, with the path that its total or its
// row gives. Those of a copied tenant may name another tenant's blob, which is
// then left alone.
func (s *Session) tasksFor(hashes []string) []*task {
	var tasks []*task
	for _, hash := range distinct(hashes) {
		t := &task{hash: hash}
		path := s.Total(hash).Path
		if row := s.index.Row(hash); path == "" && row != nil {
			path = row.Props["path"].Text()
		}
		if s.owns(path) && storage.Digest(path) == hash {
			t.path = path
		}
		tasks = append(tasks, t)
	}
	return tasks
}

// freshTasks returns a task for each path, whose total, row and blob will all be read afresh.
// Where the session has just ordered a delete, it knows the total and the blob already.
func (s *Session) freshTasks(paths []string) []*task {
	var tasks []*task
	for _, path := range distinct(paths) {
		if !s.owns(path) { // It is from a total that was copied from another tenant.
			continue
		}
		hash := storage.Digest(path)
		t := &task{hash: hash, path: path, hinted: true, checkBlob: true}
		t.ordered = s.ordered[hash]
		delete(s.ordered, hash)
		if t.ordered == nil || !s.Ledger.Written(ledger.TotalKey(hash)) {
			s.Ledger.Forget(ledger.TotalKey(hash))
		}
		s.index.Forget(hash)
		tasks = append(tasks, t)
	}
	return tasks
}

// startOver has the next round read the index row and then the blob afresh.
func (s *Session) startOver(t *task) {
	t.again = true
	t.checkBlob = true
	s.index.Forget(t.hash)
}

// unfinished returns the tasks that need another round, and readies them for it.
func (s *Session) unfinished(tasks []*task) []*task {
	var open []*task
	for _, t := range tasks {
		record := s.Record(t.hash)
		if t.again || record != nil && record.Behind(s.Total(t.hash)) {
			t.findings = findings{}
			open = append(open, t)
		}
	}
	return open
}

// updateTotals writes the totals that change reports it has changed. change is
// called again, with the new total, if another worker writes one first.
func (s *Session) updateTotals(ctx context.Context, tasks []*task, change func(*task, *Total) bool) error {
	byKey := make(map[string]*task, len(tasks))
	for _, t := range tasks {
		byKey[ledger.TotalKey(t.hash)] = t
	}
	return s.Ledger.UpdateEach(ctx, totalKeys(hashesOf(tasks)), func(key string, row *storage.Row) storage.Write {
		total := TotalOf(row)
		if !change(byKey[key], &total) {
			return storage.Write{}
		}
		return s.Put(total)
	})
}

func hashesOf(tasks []*task) []string {
	hashes := make([]string, len(tasks))
	for i, t := range tasks {
		hashes[i] = t.hash
	}
	return hashes
}

func filter(tasks []*task, keep func(*task) bool) []*task {
	return slices.DeleteFunc(slices.Clone(tasks), func(t *task) bool { return !keep(t) })
}

func distinct(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }
