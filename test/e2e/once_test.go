package e2e

import (
	"slices"
	"testing"

	"github.com/stokerhq/stoker/handlers/content"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/test/chaos"
	"github.com/stokerhq/stoker/test/model"
)

// run plays a fully shuffled history, of single messages and packs, to workers that get killed.
func run(t *testing.T, shape model.Shape) model.Report {
	t.Helper()
	played, trial := start(t, shape)
	return finish(t, played, trial)
}

func start(t *testing.T, shape model.Shape) (*model.History, *chaos.Trial) {
	t.Helper()
	shape.Tenants, shape.Packed, shape.PackSize = 2, 0.4, 12
	played := model.Generate(*seed, shape)
	return played, startTrial(t, played, chaos.Plan{Kills: 6, Backlog: shape.Jobs / 12})
}

func finish(t *testing.T, played *model.History, trial *chaos.Trial) model.Report {
	t.Helper()
	trial.Play(len(played.Steps))
	report := trial.Finish()
	if report.DeadLetters != 0 {
		t.Errorf("%d dead letters, want none", report.DeadLetters)
	}
	return report
}

func TestEachItemHoldsItsLatestWriteAndRemembersEverySave(t *testing.T) {
	t.Parallel()
	shape := model.Shape{Jobs: 1500, Items: 300, Mix: map[model.Kind]int{model.Save: 3, model.Delete: 1}}
	played, trial := start(t, shape)
	finish(t, played, trial)

	saves := map[jobs.Item][]string{} // the newest first
	for _, job := range slices.Backward(played.Jobs) {
		if job.Kind == model.Save {
			item := jobs.Item{Tenant: job.Tenant, Type: job.Type, ID: job.Item}
			saves[item] = append(saves[item], job.ID+" by editor "+job.ID)
		}
	}
	store, err := content.NewStore(trial.Storage(), content.Counters{})
	if err != nil {
		t.Fatal(err)
	}
	for item, want := range saves {
		var got []string
		for v, err := range store.History(t.Context(), item) {
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, v.Job+" by "+v.Actor)
		}
		if !slices.Equal(got, want) {
			t.Errorf("the history of %v is %q, want %q", item, got, want)
		}
	}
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

func TestEachLinkOfAChainRunsOnceInOrderAndOnlyAfterOneThatWasApplied(t *testing.T) {
	t.Parallel()
	run(t, model.Shape{Jobs: 240, Items: 40, Spread: 40, Chains: 48, Mix: map[model.Kind]int{model.Save: 3, model.Delete: 1}})
}

func TestEachWaitingJobRunsOnceAtItsTimeUnlessItIsCancelled(t *testing.T) {
	t.Parallel()
	run(t, model.Shape{Jobs: 240, Items: 40, Spread: 40, Waiting: 14, Mix: map[model.Kind]int{model.Save: 3, model.Delete: 1}})
}
