package repair

import (
	"fmt"
	"slices"
	"strconv"
	"time"
)

// ReconcileReport says what media.reconcile did or, in a dry run, would do. It
// is the value of the job's outcome. Repairs made just before a worker died may
// be missing from it.
type ReconcileReport struct {
	DryRun  bool `json:"dryRun,omitzero"`
	Recount bool `json:"recount,omitzero"`

	// What was looked at.
	Tenants int `json:"tenants"`
	Items   int `json:"items"`
	Blobs   int `json:"blobs"`

	// Repairs to items, which are named <tenant>/<type>/<id>.
	Counted  List `json:"counted,omitzero"`  // their references had changed
	Released List `json:"released,omitzero"` // the application had deleted them, and their references were left
	Removed  List `json:"buried,omitzero"`   // their delete had been interrupted
	Finished List `json:"finished,omitzero"` // a job had stopped before the index showed their references

	// Repairs to media, which is named by its path. A blob that is indexed or
	// restored on the way, because an item was found to use it, is not listed.
	Indexed     List `json:"indexed,omitzero"`   // had no row
	Described   List `json:"described,omitzero"` // had changed, or had a row that the application wrote
	NoBlob      List `json:"ghosts,omitzero"`    // had a row and no blob
	Corrected   List `json:"tallied,omitzero"`   // the ledger's number of items was wrong
	Rebuilt     List `json:"rebuilt,omitzero"`   // the ledger had lost its count
	Projected   List `json:"projected,omitzero"` // the row was behind the ledger, or its refCount broke the rule
	Recounted   List `json:"recounted,omitzero"` // the application's own count was zeroed
	HalfDeleted List `json:"marked,omitzero"`    // a delete or a restore was half done

	// PutBack are the items that have a row although they were deleted. They are kept.
	PutBack List `json:"putBack,omitzero"`

	// Unused are the blobs whose refCount is 0. A dry run leaves out those that
	// only its repairs would free, and may miss a few others.
	Unused List `json:"unused,omitzero"`

	// Missing are the paths that are in use and have no blob.
	Missing List `json:"missing,omitzero"`

	// Doubtful are like Missing, but probably only other readings of ambiguous
	// text. There were too many to check.
	Doubtful List `json:"doubtful,omitzero"`

	// Skipped says what was left for a person to look at, and why. A tenant with
	// content among them is not recounted, and none of its blobs is called unused.
	Skipped List `json:"skipped,omitzero"`
}

// List is a count, and the first of the things counted. They are users' text.
type List struct {
	Count  int      `json:"count"`
	Sample []string `json:"sample,omitempty"`
}

// A sample is short enough for every list to fit one checkpoint.
const (
	maxSample      = 100
	maxSampleBytes = 8 << 10
)

func (l *List) add(names ...string) {
	for _, name := range names {
		isComplete := len(l.Sample) == l.Count
		l.Count++
		if isComplete {
			l.Sample = append(l.Sample, name)
			l.trim()
		}
	}
}

func (l *List) addf(format string, args ...any) { l.add(fmt.Sprintf(format, args...)) }

// addFirst is for what must be in the sample, however long the list is.
func (l *List) addFirst(name string) {
	l.Count++
	l.Sample = slices.Insert(l.Sample, 0, name)
	l.trim()
}

func (l *List) trim() {
	size := 0
	for i, name := range l.Sample {
		size += len(strconv.Quote(name))
		if i == maxSample || size > maxSampleBytes {
			l.Sample = l.Sample[:i]
			return
		}
	}
}

// PruneReport says what ledger.prune dropped. It is the value of the job's outcome.
type PruneReport struct {
	// Horizon is the time before which a job is now too old to run.
	Horizon time.Time `json:"horizon"`

	// HistorySince is the time before which versions were dropped.
	HistorySince time.Time `json:"historySince,omitzero"`

	Receipts     int `json:"receipts"`
	Tombstones   int `json:"tombstones"`
	Entries      int `json:"entries"` // that held neither a tombstone nor a reference any more
	Totals       int `json:"totals"`  // of paths that had neither a blob nor a use
	FinalDeletes int `json:"marks"`   // deleted blobs that can no longer come back
	Trash        int `json:"trash"`
	Payloads     int `json:"payloads"`
	Results      int `json:"results"`
	Transient    int `json:"transient"`  // checkpoints and other short-lived rows
	History      int `json:"history"`    // rows of versions and deletions
	Migrations   int `json:"migrations"` // runs, with their logs and old rows

	// Removed are the rows whose delete had been interrupted.
	Removed int `json:"buried"`

	// Cancelled are the jobs that still waited although they had been cancelled.
	Cancelled int `json:"cancelled"`

	// PutBack are the items that have a row although they were deleted. They are kept.
	PutBack List `json:"putBack,omitzero"`

	// Restored are the deleted blobs that were in use again.
	Restored int `json:"restored"`

	// PayloadsKept are old, but a dead letter names them or a message might.
	PayloadsKept int `json:"payloadsKept"`

	// Skipped says what could not be mended or deleted, and so was kept.
	Skipped List `json:"skipped,omitzero"`
}
