package stores

import (
	"github.com/stokerhq/stoker/internal/collection"
	"github.com/stokerhq/stoker/internal/dead"
	"github.com/stokerhq/stoker/internal/form"
	"github.com/stokerhq/stoker/internal/history"
	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/internal/mediaindex"
	"github.com/stokerhq/stoker/internal/migration"
	"github.com/stokerhq/stoker/internal/result"
	"github.com/stokerhq/stoker/internal/waiting"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/storage"
)

// All returns every store. Queues are not among them, and neither are the table
// and containers of OpenComponents, which has no tenants.
//
// The packages of the handlers may import this one, so the names that they own
// are written out here. A test compares them with a worker's schema.
func All() []Store {
	return []Store{
		table(collection.Table, "items", Content, ManyPartitions, withColon),
		table(form.Table, "form submissions", Content, ManyPartitions, withColon),
		table(mediaindex.IndexTable, "the media index", Content, ManyPartitions, withColon),
		table("Counters", "the last sequential ids", Content, Configured, nil),
		container(wire.MediaContainer, "media", Content, NamePrefix, withSlash),

		// No job writes these four.
		table("Tenants", "the application's tenants", Content, Configured, nil),
		table("TenantModules", "the application's modules", Content, Configured, nil),
		table("TenantRoles", "the application's roles", Content, Configured, nil),
		table("RoleAuditLog", "the application's log of changes to roles", Content, Configured, nil),

		table(history.Table, "earlier versions of items", Bookkeeping, ManyPartitions, withColon),
		table(ledger.Table, "tombstones, references, totals and receipts", Bookkeeping, OnePartition, asItIs),
		table(ledger.Table, "the times of jobs from fast clocks", Bookkeeping, OnePartition, func(tenant string) string {
			return string(ledger.ClampedTimes(tenant))
		}),
		family(ledger.Pauses, "pauses", Bookkeeping, TenantColumn),
		family(ledger.Checkpoints, "checkpoints of long jobs", Bookkeeping, TenantColumn),
		family(ledger.MigrationEnds, "the results of migrations", Bookkeeping, TenantColumn),

		// Jobs without a tenant share the partition "_" of these two tables with a tenant of that name.
		table(result.Table, "outcomes", Bookkeeping, OnePartition, asItIs),
		table(dead.Table, "dead letters", Bookkeeping, OnePartition, asItIs),
		table(dead.Table, "dead letters that hold a whole message", Bookkeeping, Mixed, nil).within(result.NoTenant),
		container(dead.Container, "the bodies of large dead letters", Bookkeeping, NamePrefix, dead.BlobPrefix),
		table(waiting.Table, "waiting jobs", Bookkeeping, TenantColumn, nil),
		container(waiting.Container, "the bodies of large waiting jobs", Bookkeeping, NamePrefix, waiting.BlobPrefix),
		container(mediaindex.TrashContainer, "deleted media", Bookkeeping, NamePrefix, withSlash),
		container(mediaindex.TrashContainer, "deleted media whose paths are too long for their names", Bookkeeping, Mixed, nil),
		container(migration.Container, "the logs and old rows of migrations", Bookkeeping, NestedFolder, migration.JournalFolder),
		container(migration.Container, "each migration's list of tenants", Bookkeeping, Mixed, nil),
		container(wire.PayloadContainer, "jobs that are too large for a message", Bookkeeping, Mixed, nil),

		table(history.Table, "how long workers keep history", Shared, NoTenant, nil).within(history.SettingsPartition),
		family(ledger.Horizon, "how far pruning has come", Shared, NoTenant),
		family(ledger.Schedules, "schedules", Shared, NoTenant),
		family(ledger.Replicas, "running replicas", Shared, NoTenant),
		family(ledger.MigrationRuns, "migration runs", Shared, NoTenant),
		family(ledger.Suspects, "messages that may be crashing workers", Shared, NoTenant),
		family(ledger.Imports, "the keys of imports", Shared, NoTenant),
		family(ledger.Restamps, "the times of restamped dead letters", Shared, NoTenant),
		family(ledger.Erasures, "the hashes and times of erasures", Shared, NoTenant),
		family(ledger.Probes, "rows that test access", Shared, NoTenant),
		family(ledger.ReceiptsWithoutTenant, "receipts of jobs that have no tenant", Shared, NoTenant),
		family(ledger.OCCursorDebts, "changes that registries must be told of", Shared, NoTenant),
	}
}

func table(name, holds string, role Role, layout Layout, key func(tenant string) string) Store {
	return Store{Resource: storage.Tables(name)[0], Holds: holds, Role: role, Layout: layout, name: key}
}

func container(name, holds string, role Role, layout Layout, prefix func(tenant string) string) Store {
	return Store{Resource: storage.Containers(name)[0], Holds: holds, Role: role, Layout: layout, name: prefix}
}

func family(f ledger.SystemFamily, holds string, role Role, layout Layout) Store {
	return table(ledger.Table, holds, role, layout, nil).within(string(f))
}

func (s Store) within(partition string) Store {
	s.Partition = partition
	return s
}

func asItIs(tenant string) string    { return tenant }
func withColon(tenant string) string { return tenant + ":" }
func withSlash(tenant string) string { return tenant + "/" }
