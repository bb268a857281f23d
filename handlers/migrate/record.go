package migrate

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/internal/migration"
	"github.com/stokerhq/stoker/storage"
)

// errNoRun means that no run has the given id.
var errNoRun = errors.New("there is no such run")

// record is a run's row in the ledger. It describes the run, and says whether someone has asked to stop or undo it.
type record struct {
	ID      string    `json:"id"`
	Script  string    `json:"script"`
	Hash    string    `json:"hash"`
	Type    string    `json:"type"`
	Tenants int       `json:"tenants"`
	Started time.Time `json:"started"`

	// Halt, if it is set, says why the run is to go no further: [Cancelled], [Stopped] or [abandoned].
	Halt State `json:"halt,omitempty"`
	Undo bool  `json:"undo,omitzero"`

	// UndoRepeat counts the times that undo was asked for again, after it had kept some rows.
	UndoRepeat int `json:"undoRepeat,omitzero"`

	// Pruning is set once the run's journals are being removed. The commands then treat the run as gone.
	Pruning bool `json:"pruning,omitzero"`

	updated time.Time
}

// migratesLateWrites is false once someone has asked the run to stop.
func (r *record) migratesLateWrites() bool { return r.Halt == "" && !r.Undo && !r.Pruning }

var idPattern = regexp.MustCompile(`^\d{8}-\d{6}-[a-z2-7]{6}$`)

func checkID(id string) error {
	if !idPattern.MatchString(id) {
		return fmt.Errorf("%w as %.100q; an id looks like 20270101-100000-k3xq7d", errNoRun, id)
	}
	return nil
}

func nonce() string { return strings.ToLower(rand.Text()[:6]) }

func newRecord(s *Script, tenants int) record {
	now := time.Now().UTC()
	return record{ID: now.Format("20060102-150405-") + nonce(), Script: s.Name, Hash: s.Hash, Type: s.Type, Tenants: tenants, Started: now}
}

func recordOf(row *storage.Row) (*record, error) {
	r, err := migration.DecodeRow[record](row)
	r.updated = row.Timestamp
	return &r, err
}

// record returns a run's record, or nil.
func (s *Store) record(ctx context.Context, id string) (*record, error) {
	row, err := ledger.MigrationRuns.In(s.account).Find(ctx, id)
	if row == nil {
		return nil, err
	}
	return recordOf(row)
}

// find returns the record for an id that a user gave. An unknown id is an error.
func (s *Store) find(ctx context.Context, id string) (*record, error) {
	if err := checkID(id); err != nil {
		return nil, err
	}
	r, err := s.record(ctx, id)
	if err == nil && (r == nil || r.Pruning) {
		err = fmt.Errorf("%w as %s; `stoker migrate status` lists them", errNoRun, id)
	}
	return r, err
}

// create inserts a record unless there is one, and returns the one that is stored.
func (s *Store) create(ctx context.Context, r record) (*record, error) {
	_, err := ledger.MigrationRuns.In(s.account).Commit(ctx, storage.Insert(r.ID, migration.EncodeRow(r)))
	if errors.Is(err, storage.ErrConflict) {
		return s.find(ctx, r.ID)
	}
	return &r, err
}

func (s *Store) update(ctx context.Context, id string, edit func(*record)) error {
	view := ledger.MigrationRuns.In(s.account).View()
	err := view.Update(ctx, []string{id}, func([]string) ([]storage.Write, error) {
		if view.Row(id) == nil {
			return nil, fmt.Errorf("%w as %s", errNoRun, id)
		}
		r, err := recordOf(view.Row(id))
		edit(r)
		return []storage.Write{storage.Put(id, view.Row(id), migration.EncodeRow(r))}, err
	})
	return err
}

func (s *Store) halt(ctx context.Context, id string, why State) error {
	return s.update(ctx, id, func(r *record) {
		if r.Halt == "" {
			r.Halt = why
		}
	})
}

// recordEnd records the position at which a tenant has ended, unless a later one is recorded already.
func (s *Store) recordEnd(ctx context.Context, id, tenant string, at position) error {
	key := ledger.MigrationEndKey(id, tenant)
	view := ledger.MigrationEnds.In(s.account).View()
	view.Assume(key)
	err := view.UpdateEach(ctx, []string{key}, func(key string, row *storage.Row) storage.Write {
		if row != nil && row.Props.Int("entries") >= int64(at.Blobs) {
			return storage.Write{}
		}
		props := migration.EncodeRow(at)
		props["tenant"] = storage.String(tenant)
		props["entries"] = storage.Int(int64(at.Blobs))
		return storage.Put(key, row, props)
	})
	return err
}
