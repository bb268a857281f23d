package migrate

type phase string

const (
	migrating phase = ""
	finished  phase = "finished" // every row has been seen
	halted    phase = "halted"
	undone    phase = "undone"
)

// position is how far one tenant has come. The journal has the last word on it;
// the checkpoint only says where in the journal to go on.
type position struct {
	Entries int   `json:"entries"`
	Phase   phase `json:"phase,omitempty"`
	Counts  `json:",inline"`

	After    *string `json:"after,omitempty"` // the last RowKey read
	Scanned  bool    `json:"scanned,omitzero"`
	PageSize int     `json:"pageSize,omitzero"`

	// Retry are the rows that were edited under the last plan, for the Rounds-th time.
	Retry  []string `json:"retry,omitempty"`
	Rounds int      `json:"rounds,omitzero"`

	Undone int `json:"undone,omitzero"` // entries

	// leading says that the last entry was ours, or that there is none, so there is hardly a next to look for.
	leading bool
}

func (at *position) finishIfDone() {
	if at.Scanned && len(at.Retry) == 0 {
		at.Phase = finished
	}
}

// ended reports whether the tenant is through the run or, if undo is set, through its undoing.
func (at position) ended(undo bool) bool {
	return at.Phase == undone || at.Phase != migrating && !undo
}
