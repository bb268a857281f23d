package erase

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/internal/collection"
	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/internal/mediaindex"
	"github.com/stokerhq/stoker/internal/stores"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

// chooseFiles divides the files of the item's folder into those that go and those that stay.
func (i Item) chooseFiles(ctx context.Context, r *run) error {
	paths, err := i.filesInFolder(ctx, r)
	if err != nil || len(paths) == 0 {
		return err
	}
	if i.KeepFiles {
		r.report.KeptFiles = paths
		return nil
	}
	used, err := i.usedElsewhere(ctx, r, paths)
	if err != nil {
		return err
	}
	for _, path := range paths {
		if used[path] {
			r.report.KeptFiles = append(r.report.KeptFiles, path)
		} else {
			r.report.Files = append(r.report.Files, path)
		}
	}
	return nil
}

// filesInFolder returns the paths in the item's folder of which any store knows.
func (i Item) filesInFolder(ctx context.Context, r *run) ([]string, error) {
	folder := collection.Folder(i.Item)
	paths := map[string]bool{}
	for blob, err := range blobstore.Open(r.Account, wire.MediaContainer).List(ctx, blobstore.Listing{Prefix: folder}) {
		if ignoreAbsent(err) != nil {
			return nil, err
		}
		if err == nil {
			paths[blob.Name] = true
		}
	}
	for file, err := range mediaindex.Open(r.Account, i.Tenant).Trash(ctx) {
		if ignoreAbsent(err) != nil {
			return nil, err
		}
		if strings.HasPrefix(file.Path, folder) {
			paths[file.Path] = true
		}
	}
	queries := map[string]storage.Query{
		ledger.Table:          ledger.Totals.Query(i.Tenant),
		mediaindex.IndexTable: {Partition: mediaindex.IndexPartition(i.Tenant)},
	}
	for table, query := range queries {
		query.Filter = query.Filter.And(storage.Prefix("path", folder))
		query.Select = []string{"path"}
		for row, err := range r.scan(ctx, table, query) {
			if err != nil {
				return nil, err
			}
			paths[row.Props["path"].Text()] = true
		}
	}
	return slices.Sorted(maps.Keys(paths)), nil
}

// usedElsewhere returns the paths that another item uses, or that the application
// counts itself. It reads the items, because the counts may lack the application's own writes.
func (i Item) usedElsewhere(ctx context.Context, r *run, paths []string) (map[string]bool, error) {
	used, err := mediaindex.Open(r.Account, i.Tenant).HasManualCount(ctx, paths...)
	if ignoreAbsent(err) != nil {
		return nil, err
	}
	if used == nil {
		used = map[string]bool{}
	}
	prefix := i.Tenant + ":"
	for row, err := range r.scan(ctx, collection.Table, storage.Query{Filter: storage.Prefix("PartitionKey", prefix)}) {
		if err != nil {
			return nil, err
		}
		other := jobs.Item{Tenant: i.Tenant, Type: strings.TrimPrefix(row.Partition, prefix), ID: row.Key}
		if other == i.Item {
			continue
		}
		for _, path := range collection.RefsIn(other, row.Props) {
			if strings.HasPrefix(path, collection.Folder(i.Item)) {
				used[path] = true
			}
		}
	}
	return used, nil
}

func isErasedFile(r *run, path string) bool {
	_, found := slices.BinarySearch(r.report.Files, path)
	return found
}

func (i Item) eraseFiles(ctx context.Context, r *run, s stores.Store) error {
	listing := blobstore.Listing{Prefix: collection.Folder(i.Item)}
	return r.deleteListed(ctx, s.Resource.Name, listing, func(name string) bool { return isErasedFile(r, name) })
}

func (i Item) eraseTrashedFiles(ctx context.Context, r *run, s stores.Store) error {
	for file, err := range mediaindex.Open(r.Account, i.Tenant).Trash(ctx) {
		if err != nil {
			return err
		}
		if !isErasedFile(r, file.Path) {
			continue
		}
		if err := r.deleteBlobs(ctx, s.Resource.Name, file.Name()); err != nil {
			return err
		}
	}
	return nil
}

// eraseIndexRows tells the receivers first, since afterwards a repeat would not know of the files.
func (i Item) eraseIndexRows(ctx context.Context, r *run, s stores.Store) error {
	err := r.change(0, func() error {
		return mediaindex.Open(r.Account, i.Tenant).AnnounceErased(ctx, r.mark.Began, r.report.Files...)
	})
	if err != nil {
		return err
	}
	query := storage.Query{Partition: mediaindex.IndexPartition(i.Tenant), Filter: storage.Prefix("path", collection.Folder(i.Item))}
	return r.deleteWhere(ctx, s.Resource.Name, query, func(row *storage.Row) bool { return isErasedFile(r, row.Props["path"].Text()) })
}
