package e2e

import (
	"testing"

	"github.com/stokerhq/stoker/test/chaos"
	"github.com/stokerhq/stoker/test/model"
)

// run plays a fully shuffled history, of single messages and packs, to workers that get killed.
func run(t *testing.T, shape model.Shape) model.Report {
	t.Helper()
	shape.Tenants, shape.Packed, shape.PackSize = 2, 0.4, 12
	report := chaos.Run(t, model.Generate(*seed, shape), chaos.Plan{Kills: 6, Backlog: shape.Jobs / 12})
	if report.DeadLetters != 0 {
		t.Errorf("%d dead letters, want none", report.DeadLetters)
	}
	return report
}

func TestEachItemHoldsItsLatestWrite(t *testing.T) {
	t.Parallel()
	run(t, model.Shape{Jobs: 1500, Items: 300, Mix: map[model.Kind]int{model.Save: 3, model.Delete: 1}})
}

func TestEachCreateMakesOneRow(t *testing.T) {
	t.Parallel()
	if report := run(t, model.Shape{Jobs: 300, Mix: map[model.Kind]int{model.Create: 1}}); report.Items != 300 {
		t.Errorf("%d rows, want 300", report.Items)
	}
}

func TestEachBumpCountsOnce(t *testing.T) {
	t.Parallel()
	if report := run(t, model.Shape{Jobs: 600, Pictures: 20, Mix: map[model.Kind]int{model.Bump: 1}}); report.Pictures != 20 {
		t.Errorf("%d pictures, want 20", report.Pictures)
	}
}
