package migrate

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/internal/migration"
	"github.com/stokerhq/stoker/storage"
)

// journalBlob is one blob of a journal. If it has Attempts, it is a plan, and the
// next blob is its verdict. A chunk that writes nothing, or that is undone, takes one blob.
type journalBlob struct {
	Writer string    `json:"writer"` // It lets a worker recognise its own blob after a lost reply.
	Time   time.Time `json:"time,omitzero"`
	Next   position  `json:"next"`

	Attempts []attempt `json:"attempts,omitempty"`

	// Emptied is set in a plan from which an erasure has removed the last attempt.
	Emptied bool `json:"emptied,omitzero"`

	// Shared are the shared items that a plan is to create. SharedMade are those
	// that it did create, and are in its verdict.
	Shared     []change `json:"shared,omitempty"`
	SharedMade []change `json:"sharedMade,omitempty"`

	// StillUsed are the shared items that the sources which an undo kept had asked for.
	StillUsed []itemKey `json:"stillUsed,omitempty"`

	// Reached is in a verdict. It says when each source, by its id, got its new shape.
	Reached map[string]time.Time `json:"reached,omitempty"`

	// Late is set in the plan and the verdict for late writes. PreviousLate is what
	// [position.LastLate] was before the plan. Examined is for [lateItem.examined], by id.
	Late         bool              `json:"late,omitzero"`
	PreviousLate int               `json:"previousLate,omitzero"`
	Examined     map[string]string `json:"examined,omitempty"`

	// Missed lists the sources whose attempts did not take effect. Orphans are the
	// created items that are no longer wanted. Both are in a verdict.
	Missed  []string `json:"missed,omitempty"`
	Orphans []change `json:"orphans,omitempty"`

	// Log holds the log's lines for the items that were not written.
	Log []Event `json:"notes,omitempty"`
}

func (e *journalBlob) isPlan() bool { return len(e.Attempts) > 0 || e.Emptied }

// journal records what a run does for one tenant.
type journal struct {
	blobs  *blobstore.Container
	prefix string
}

func (s *Store) journal(run, tenant string) journal {
	return journal{s.blobs, migration.Folder(run) + migration.JournalFolder(tenant) + "/"}
}

func (j journal) name(n int) string { return fmt.Sprintf("%s%09d.json.gz", j.prefix, n) }

// read returns blob n, or nil if there is none yet.
func (j journal) read(ctx context.Context, n int) (*journalBlob, error) {
	_, data, err := j.blobs.Read(ctx, j.name(n), migration.MaxBlobSize)
	if errors.Is(err, storage.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	e := new(journalBlob)
	text, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		err = json.UnmarshalRead(text, e, jsontext.AllowInvalidUTF8(true))
	}
	if err != nil {
		return nil, fmt.Errorf("%s/%s is damaged: %w", migration.Container, j.name(n), err)
	}
	return e, nil
}

// mustRead returns a blob that is known to have been written.
func (j journal) mustRead(ctx context.Context, n int) (*journalBlob, error) {
	e, err := j.read(ctx, n)
	if e == nil && err == nil {
		err = fmt.Errorf("%s/%s has been removed, and the run cannot do without it", migration.Container, j.name(n))
	}
	return e, err
}

// offer stores e as blob n, unless another worker was first. It returns the blob that is stored.
func (j journal) offer(ctx context.Context, n int, e *journalBlob) (*journalBlob, error) {
	e.Writer = rand.Text()
	e.Time = time.Now()
	e.Next.Blobs = n + 1
	var data bytes.Buffer
	text, _ := gzip.NewWriterLevel(&data, gzip.BestSpeed) // It fails only for an invalid level.
	if err := errors.Join(json.MarshalWrite(text, e, jsontext.AllowInvalidUTF8(true)), text.Close()); err != nil {
		return nil, err
	}
	err := j.blobs.Write(ctx, j.name(n), data.Bytes(), blobstore.Upload{ContentType: "application/gzip", If: blobstore.IfAbsent()})
	if !errors.Is(err, storage.ErrConflict) {
		return e, err
	}
	first, err := j.mustRead(ctx, n)
	if err == nil && first.Writer == e.Writer {
		return e, nil
	}
	return first, err
}

// length returns how many blobs there are.
func (j journal) length(ctx context.Context) (n int, err error) {
	for blob, err := range j.blobs.List(ctx, blobstore.Listing{Prefix: j.prefix}) {
		if err != nil {
			return 0, err
		}
		number, _, _ := strings.Cut(strings.TrimPrefix(blob.Name, j.prefix), ".")
		if i, err := strconv.Atoi(number); err == nil {
			n = max(n, i+1)
		}
	}
	return n, nil
}

// chunk is what became of one chunk of rows.
type chunk struct {
	applied []attempt
	log     []Event
	next    position

	shared       []change
	previousLate int
}

// chunk reads blob n together with its verdict. It returns nil while either is missing.
func (j journal) chunk(ctx context.Context, n int) (*chunk, error) {
	e, err := j.read(ctx, n)
	if e == nil {
		return nil, err
	}
	if !e.isPlan() {
		return &chunk{log: e.Log, next: e.Next, previousLate: e.PreviousLate}, nil
	}
	verdict, err := j.read(ctx, n+1)
	if verdict == nil {
		return nil, err
	}
	return &chunk{
		applied:      without(e.Attempts, verdict.Missed),
		log:          append(e.Log, verdict.Log...),
		next:         verdict.Next,
		shared:       verdict.SharedMade,
		previousLate: e.PreviousLate,
	}, nil
}

// mustReadChunk returns a chunk that is known to have been completed.
func (j journal) mustReadChunk(ctx context.Context, n int) (*chunk, error) {
	p, err := j.chunk(ctx, n)
	if p == nil && err == nil {
		err = fmt.Errorf("%s/%s has been removed, so the run cannot be undone", migration.Container, j.name(n))
	}
	return p, err
}
