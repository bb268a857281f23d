// Package mediaindex keeps a tenant's media consistent: the blobs, their rows in
// the index, their totals in the ledger, and the trash.
//
// A total is the truth about a blob's uses, and changes in one transaction with
// whatever proves that a change was made once. The index row is its projection,
// which the application reads and may add to. Every change to a total is
// followed by [Session.Project], also when its job is delivered again.
//
// Start reading at Session.round in sync.go, which has the order of the reads
// and writes, and the reason for it.
package mediaindex

import (
	"context"
	"strings"
	"time"

	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/storage"
)

// Where media is described, and where deleted media waits.
const (
	IndexTable     = "MediaIndex"
	TrashContainer = "stoker-trash"
)

// blobCalls is how many blobs one session works on at a time.
const blobCalls = 32

// smallRows is the [storage.View.OverRead] of the ledger and the index. Their keys
// are scattered and their rows small, so a call costs more than a few rows.
const smallRows = 8

// IndexPartition is the PartitionKey of a tenant's index rows.
func IndexPartition(tenant string) string { return tenant + ":Media" }

// BlobName is the name under which the service keeps a path. It reads \ as /,
// so without this one blob could have two counts, and be deleted by the lower.
func BlobName(path string) string { return strings.ReplaceAll(path, `\`, "/") }

// Session is one batch's work on one tenant's media. It is for one goroutine.
// A blob is known by its hash: the [storage.Digest] of its path.
type Session struct {
	// Ledger is the tenant's partition, which also holds entries and receipts.
	Ledger *storage.View

	tenant string
	opened time.Time

	index        *storage.View
	blobs, trash *blobstore.Container

	ordered map[string]*blobstore.Blob // by hash: see [Session.OrderDelete]
}

// Open starts a session that knows nothing yet.
func Open(account *storage.Account, tenant string) *Session {
	s := &Session{
		Ledger: ledger.Tenant(account, tenant).View(),
		tenant: tenant,
		opened: time.Now(),
		index:  account.Table(IndexTable).Partition(IndexPartition(tenant)).View(),
		blobs:  blobstore.Open(account, wire.MediaContainer),
		trash:  blobstore.Open(account, TrashContainer),

		ordered: map[string]*blobstore.Blob{},
	}
	s.Ledger.OverRead = smallRows
	s.index.OverRead = smallRows
	return s
}

// ReadTotals fetches the totals that s does not hold.
func (s *Session) ReadTotals(ctx context.Context, hashes ...string) error {
	return s.Ledger.Read(ctx, totalKeys(hashes)...)
}

// Total returns a total that was read. It is zero if there is none yet.
func (s *Session) Total(hash string) Total { return TotalOf(s.Ledger.Row(ledger.TotalKey(hash))) }

// Record returns an index row as last read or written, or nil.
func (s *Session) Record(hash string) *Record { return RecordOf(s.index.Row(hash)) }

func (s *Session) owns(path string) bool { return strings.HasPrefix(path, s.tenant+"/") }
