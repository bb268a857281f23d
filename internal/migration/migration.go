// Package migration holds what Stoker's other packages need to know of
// migrations, and what a user's program does not. Package migrate runs them.
package migration

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/internal/collection"
	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/internal/parallel"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

const (
	// JobType is the type of a run's messages.
	JobType = "migration.batch"

	// Container is the private container that holds scripts and journals.
	Container = "stoker-migrations"

	// RunsFolder holds a [Folder] for each run.
	RunsFolder = "runs/"

	// MaxBlobSize is far more than any blob of a run can grow to.
	MaxBlobSize = 256 << 20
)

// Hooks are the calls that other handlers make on behalf of migrations.
type Hooks struct {
	// LateWrites is for the content jobs. Through it, a run learns of a save that
	// was made before the run reached its item, and was applied afterwards.
	LateWrites collection.Observer

	// Prune is for ledger.prune. It takes one step of removing the runs that ended before cutoff.
	Prune func(ctx context.Context, cutoff time.Time) (removed int, finished bool, err error)
}

// Schema is what starting a run needs, apart from its queue.
func Schema() storage.Schema {
	return slices.Concat(ledger.Schema(), storage.Containers(Container))
}

// Folder starts the names of a run's blobs.
func Folder(run string) string { return RunsFolder + run + "/" }

// RunOf returns the run that a blob or folder in [RunsFolder] belongs to.
func RunOf(name string) string {
	run, _, _ := strings.Cut(strings.TrimPrefix(name, RunsFolder), "/")
	return run
}

// JournalFolder is the name, within a run's folder, of the one that holds its journal for a tenant.
func JournalFolder(tenant string) string { return storage.Digest(tenant)[:32] }

// TenantsBlob names the blob that lists a run's tenants.
func TenantsBlob(run string) string { return Folder(run) + "tenants.json" }

// Tenants returns the tenants of a run, sorted.
func Tenants(ctx context.Context, account *storage.Account, run string) (tenants []string, err error) {
	_, list, err := blobstore.Open(account, Container).Read(ctx, TenantsBlob(run), MaxBlobSize)
	if err == nil {
		err = json.Unmarshal(list, &tenants)
	}
	if err != nil {
		return nil, fmt.Errorf("the journal of run %s: %w", run, err)
	}
	return tenants, nil
}

// Size counts the items of a type that a run's tenants have now, as the total
// for a progress bar. It reads every key.
func Size(ctx context.Context, account *storage.Account, run, itemType string) (int, error) {
	tenants, err := Tenants(ctx, account, run)
	if err != nil {
		return 0, err
	}
	var size atomic.Int64
	err = parallel.Each(ctx, 8, len(tenants), func(ctx context.Context, i int) error {
		q := storage.Query{Partition: jobs.Collection{Tenant: tenants[i], Type: itemType}.Partition(), Select: []string{}}
		for _, err := range account.Table(collection.Table).Scan(ctx, q) {
			if err != nil {
				return err
			}
			size.Add(1)
		}
		return nil
	})
	return int(size.Load()), err
}
