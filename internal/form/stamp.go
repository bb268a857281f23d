package form

import (
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/storage"
)

// keptPayloads bounds [stamp.Payloads] for a job that is sent again and again.
const keptPayloads = 32

// stamp is a submission's [wire.Bookkeeping].
type stamp struct {
	// Digest is that of the job that inserted the row.
	Digest string `json:"d,omitempty"`

	// Payloads are the blobs in which that job and its repeats came.
	Payloads []string `json:"payloads,omitempty"`

	// Place is the job's index in its first pack. It is set only with Payloads.
	Place int `json:"place,omitzero"`

	// Requeued is set if the job had waited, so that its first payload is not known.
	Requeued bool `json:"requeued,omitzero"`
}

// stampOf returns a row's stamp, or false for a row of the first release, which has none.
func stampOf(row *storage.Row) (s stamp, stamped bool) {
	err := json.Unmarshal([]byte(row.Props[wire.Bookkeeping].Text()), &s)
	return s, err == nil
}

func (s stamp) value() storage.Value {
	text, _ := json.Marshal(s) // plain fields
	return storage.String(string(text))
}

// withPayloads adds the names that the stamp lacks, and reports whether there were any.
func (s stamp) withPayloads(names []string) (stamp, bool) {
	before := len(s.Payloads)
	for _, name := range names {
		if !slices.Contains(s.Payloads, name) && len(s.Payloads) < keptPayloads {
			s.Payloads = append(s.Payloads, name)
		}
	}
	return s, len(s.Payloads) > before
}

// isRowOf reports whether a job with that digest inserted the row. A row without
// a stamp stands for any job with its id.
func isRowOf(row *storage.Row, digest string) bool {
	s, stamped := stampOf(row)
	return !stamped || s.Digest == digest
}
