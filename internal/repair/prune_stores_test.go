package repair

import (
	"cmp"
	"slices"
	"testing"

	"github.com/stokerhq/stoker/internal/dead"
	"github.com/stokerhq/stoker/internal/history"
	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/internal/mediaindex"
	"github.com/stokerhq/stoker/internal/migration"
	"github.com/stokerhq/stoker/internal/result"
	"github.com/stokerhq/stoker/internal/stores"
	"github.com/stokerhq/stoker/internal/waiting"
	"github.com/stokerhq/stoker/internal/wire"
)

func TestEveryStoreOfBookkeepingIsPrunedOrIsMeantToStay(t *testing.T) {
	// A store goes by its partition if it has one, and otherwise by its table or container.
	prunedBy := map[string]stageName{
		ledger.Table:                 "tenants",
		history.Table:                "history",
		result.Table:                 "results",
		mediaindex.TrashContainer:    "trash",
		wire.PayloadContainer:        "payloads",
		migration.Container:          "migrations",
		string(ledger.MigrationRuns): "migrations",
		string(ledger.MigrationEnds): "migrations",
	}
	staying := []string{
		dead.Table, dead.Container, result.NoTenant, // until a person acts on them
		waiting.Table, waiting.Container, // until they are due
		string(ledger.Pauses), string(ledger.Schedules), string(ledger.Horizon), history.SettingsPartition, // for as long as they are in force
	}

	stages := pruneRun{&pruner{}, &pruneState{}}.stages()
	for _, s := range stores.All() {
		name := cmp.Or(s.Partition, s.Resource.Name)
		if s.Role == stores.Content || slices.Contains(staying, name) {
			continue
		}
		want := prunedBy[name]
		if ledger.SystemFamily(name).IsTransient() {
			want = "transient"
		}
		if !slices.ContainsFunc(stages, func(s stage) bool { return s.name == want }) {
			t.Errorf("no stage prunes %q in %s; add one, or list the store here as staying", s.Holds, s.Resource)
		}
	}
}
