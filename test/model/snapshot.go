package model

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/storage"
)

// untouchedTables are the application's alone.
func untouchedTables() []string {
	return []string{"Tenants", "TenantModules", "TenantRoles", "RoleAuditLog"}
}

// Row names a row.
type Row struct{ Table, Partition, Key string }

func (r Row) String() string { return r.Partition + "/" + r.Key }

// snapshot is what an account holds, as a JavaScript reader would see it.
type snapshot struct {
	rows  map[Row]object
	times map[Row]time.Time // of the last writes
	blobs map[string][]byte
	trash map[string]bool // by content

	// historyText is all the text in the history table, in which to look for a job's id.
	historyText string
}

func read(ctx context.Context, account *storage.Account) (*snapshot, error) {
	s := &snapshot{rows: map[Row]object{}, times: map[Row]time.Time{}, blobs: map[string][]byte{}, trash: map[string]bool{}}
	for _, table := range append(untouchedTables(), ContentTable, formsTable, countersTable, IndexTable, resultsTable, deadTable) {
		for row, err := range account.Table(table).Scan(ctx, storage.Query{}) {
			if err != nil {
				return nil, err
			}
			at := Row{table, row.Partition, row.Key}
			s.times[at] = row.Timestamp
			s.rows[at], err = decode(row.Props)
			if err != nil {
				return nil, fmt.Errorf("%s %s/%s: %w", table, row.Partition, row.Key, err)
			}
		}
	}
	var versions strings.Builder
	for row, err := range account.Table(historyTable).Scan(ctx, storage.Query{}) {
		if err != nil {
			return nil, err
		}
		fmt.Fprintln(&versions, row.Props)
	}
	s.historyText = versions.String()
	if err := eachBlob(ctx, blobstore.Open(account, mediaContainer), func(name string, data []byte) { s.blobs[name] = data }); err != nil {
		return nil, err
	}
	return s, eachBlob(ctx, blobstore.Open(account, trashContainer), func(_ string, data []byte) { s.trash[string(data)] = true })
}

// decode relies on the histories, in which no string only looks like an array.
func decode(props storage.Props) (object, error) {
	fields := object{}
	for name, v := range props {
		if name == bookkeeping {
			continue
		}
		text := v.JSON
		if strings.HasPrefix(v.Text(), "[") {
			text = v.Text()
		}
		var value any
		if err := json.Unmarshal([]byte(text), &value); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		fields[name] = value
	}
	return fields, nil
}

func eachBlob(ctx context.Context, c *blobstore.Container, do func(name string, data []byte)) error {
	for blob, err := range c.List(ctx, blobstore.Listing{}) {
		if err != nil {
			return err
		}
		_, data, err := c.Read(ctx, blob.Name, blob.Size)
		if err != nil {
			return err
		}
		do(blob.Name, data)
	}
	return nil
}
