package result

import (
	"github.com/stokerhq/stoker/internal/column"
	"github.com/stokerhq/stoker/storage"
)

// Record is what a result's row says. Package jobs imports this one, so the type
// of its outcomes is a parameter: a Record[jobs.Outcome] converts to a jobs.Result, and back.
type Record[Outcome ~string] struct {
	Outcome                  Outcome
	Code, Value, ETag, Error string
}

// Props returns the properties of the record's row.
func (r Record[Outcome]) Props() storage.Props {
	props := storage.Props{}
	for name, text := range map[string]string{"outcome": string(r.Outcome), "code": r.Code, "value": r.Value, "etag": r.ETag, "error": r.Error} {
		if text != "" {
			column.SetLong(props, name, text)
		}
	}
	return props
}

// Decode is the reverse of [Record.Props].
func Decode[Outcome ~string](props storage.Props) Record[Outcome] {
	return Record[Outcome]{
		Outcome: Outcome(column.Long(props, "outcome")),
		Code:    column.Long(props, "code"),
		Value:   column.Long(props, "value"),
		ETag:    column.Long(props, "etag"),
		Error:   column.Long(props, "error"),
	}
}
