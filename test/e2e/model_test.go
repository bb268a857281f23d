package e2e

import (
	"strconv"
	"testing"

	"github.com/stokerhq/stoker/test/chaos"
	"github.com/stokerhq/stoker/test/model"
)

func TestRandomHistoriesEndAsTheModelSays(t *testing.T) {
	t.Parallel()
	for n := range *seeds {
		t.Run("seed="+strconv.FormatUint(*seed+n, 10), func(t *testing.T) {
			t.Parallel()
			history := model.Generate(*seed+n, model.Mixed(*size))
			trial := startTrial(t, history, chaos.Plan{Kills: *size/100 + 1, Stalls: *size/100 + 1, Backlog: 60})
			trial.Play(len(history.Steps) / 2)
			trial.FailOtherResources()
			trial.Play(len(history.Steps))
			report := trial.Finish()
			if merges := history.Count(model.Merge); *size >= 600 && (merges == 0 || report.Trashed == 0) {
				t.Errorf("the history shows too little: %d merges into refCount, %d pictures in the trash", merges, report.Trashed)
			}
		})
	}
}

func TestSavesPatchesMergesAndDeletesEndAsTheyWouldOneByOne(t *testing.T) {
	t.Parallel()
	writes := *edits
	items := writes / 15
	history := model.Editing(*seed, writes, items)
	trial := startTrial(t, history, chaos.Plan{Kills: writes/300 + 1, Stalls: writes/500 + 1, Backlog: 60})
	trial.Play(len(history.Steps))
	report := trial.Finish()
	merges := history.Count(model.Edit)
	t.Logf("%d merges found their row, and %d of %d items ended exactly as one by one", merges, report.OneByOne, items)
	if merges < items/2 || report.OneByOne < items*3/4 {
		t.Error("too few merges found their row, or too many items needed an excuse")
	}
}
