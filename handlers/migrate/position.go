package migrate

import (
	"slices"
	"time"
)

// phase is what a run is doing for one tenant.
type phase string

const (
	migrating phase = ""
	finished  phase = "finished" // Every row has been seen.
	halted    phase = "halted"   // The run was stopped before that.
	undone    phase = "undone"
)

// position is how far a run has come for one tenant. Each blob of the journal holds
// one. The job's checkpoint is a copy, which only says where in the journal to go on.
type position struct {
	Blobs  int   `json:"entries"` // This is the journal's length, and so the number of the next blob.
	Phase  phase `json:"phase,omitempty"`
	Counts `json:",inline"`

	After     *string `json:"after,omitempty"` // This is the last RowKey that was read.
	Scanned   bool    `json:"scanned,omitzero"`
	ChunkSize int     `json:"pageSize,omitzero"`

	// ReadAt is when the last chunk of the scan was read.
	ReadAt time.Time `json:"readAt,omitzero"`

	// LastLate is one more than the number of the latest plan for late writes, or zero.
	LastLate int `json:"lastLate,omitzero"`

	// HasShared is set once the run has created a shared item.
	HasShared bool `json:"hasShared,omitzero"`

	// Retry lists the rows that were edited between the last plan and its writes.
	// Rounds counts the plans in a row to which that has happened.
	Retry  []string `json:"retry,omitempty"`
	Rounds int      `json:"rounds,omitzero"`

	// Undone is the number of the next blob to undo.
	Undone int `json:"undone,omitzero"`

	// UndoEnd is how many blobs the journal had when undo began.
	UndoEnd int `json:"undoEnd,omitzero"`

	// UndoRepeat is how often undo has been repeated, to try the kept rows again.
	// Each undo adds UndoChunks blobs to the journal. That number is set at the first repeat.
	UndoRepeat int `json:"undoRepeat,omitzero"`
	UndoChunks int `json:"undoPages,omitzero"`

	// wroteLast is set if this worker wrote the last blob, or if there is none.
	// The next blob is then unlikely to exist, so it is not read first.
	wroteLast bool
}

// passed reports whether the scan has gone past an id.
func (at position) passed(id string) bool {
	return at.Scanned || at.After != nil && id <= *at.After
}

// mayYetMiss reports whether the chunk that is being planned may hold an item as
// it was before a given time. It cannot, if the chunk before it was read after that time.
func (at position) mayYetMiss(id string, written time.Time) bool {
	if slices.Contains(at.Retry, id) {
		return true
	}
	return !at.passed(id) && !at.ReadAt.After(written)
}

func (at *position) addShared(made []change) {
	at.Created += len(made)
	at.HasShared = at.HasShared || len(made) > 0
}

func (at *position) finishIfDone() {
	if at.Scanned && len(at.Retry) == 0 {
		at.Phase = finished
	}
}

// ended reports whether the run has nothing left to do for the tenant. If undo is
// set, it reports the same of the undo that r asks for.
func (at position) ended(r *record, undo bool) bool {
	if !undo {
		return at.Phase != migrating
	}
	return at.Phase == undone && (at.Kept == 0 || at.UndoRepeat >= r.UndoRepeat)
}

// repeatUndo returns the position from which a finished undo goes through the run again.
func (at position) repeatUndo(repeat int) position {
	if at.UndoChunks == 0 {
		at.UndoChunks = at.Blobs - at.Undone
	}
	at.Phase = finished
	at.Undone = 0
	at.UndoRepeat = repeat
	return at
}
