package migration

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/stokerhq/stoker/internal/column"
	"github.com/stokerhq/stoker/storage"
)

// jsonProperty holds a run's record, or the position at which it ended for a tenant, in their rows of the ledger.
const jsonProperty = "json"

// EncodeRow returns the properties of a ledger row that holds a record or a position.
func EncodeRow(v any) storage.Props {
	text, _ := json.Marshal(v) // Neither has a field that can fail.
	props := storage.Props{}
	column.SetLong(props, jsonProperty, string(text))
	return props
}

// DecodeRow is the reverse of [EncodeRow].
func DecodeRow[T any](row *storage.Row) (v T, err error) {
	if err := json.Unmarshal([]byte(column.Long(row.Props, jsonProperty)), &v); err != nil {
		return v, fmt.Errorf("the ledger's row %s/%s is damaged: %w", row.Partition, row.Key, err)
	}
	return v, nil
}
