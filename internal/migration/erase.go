package migration

import (
	"context"
	"maps"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/stokerhq/stoker/internal/column"
	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/storage"
)

// members are those of a JSON object that a run has stored. An erasure changes
// a few of them, and carries the others along as they are.
type members map[string]jsontext.Value

// text returns a member that is a string, or else "".
func (m members) text(name string) (text string) {
	_ = json.Unmarshal(m[name], &text, column.Verbatim)
	return text
}

// SetTenantCount corrects a run's record when a tenant is taken out of its list.
func SetTenantCount(ctx context.Context, account *storage.Account, run string, tenants int) error {
	return editRow(ctx, ledger.MigrationRuns.In(account), run, func(record members) {
		record["tenants"] = jsontext.Value(strconv.Itoa(tenants))
	})
}

// LastRead returns the id of the last item that a run read, given a row of [ledger.MigrationEnds].
func LastRead(end *storage.Row) (string, error) {
	position, err := DecodeRow[members](end)
	return position.text("after"), err
}

// ForgetLastRead removes what [LastRead] returns.
func ForgetLastRead(ctx context.Context, account *storage.Account, end *storage.Row) error {
	return editRow(ctx, ledger.MigrationEnds.In(account), end.Key, func(position members) { delete(position, "after") })
}

// editRow rewrites the JSON in a row, if the row is there.
func editRow(ctx context.Context, partition *storage.Partition, key string, edit func(members)) error {
	view := partition.View()
	return view.Update(ctx, []string{key}, func([]string) ([]storage.Write, error) {
		row := view.Row(key)
		if row == nil {
			return nil, nil
		}
		value, err := DecodeRow[members](row)
		if err != nil {
			return nil, err
		}
		edit(value)
		props := maps.Clone(row.Props)
		maps.DeleteFunc(props, func(name string, _ storage.Value) bool { return strings.HasPrefix(name, jsonProperty) })
		maps.Copy(props, EncodeRow(value))
		return []storage.Write{storage.Put(key, row, props)}, nil
	})
}
