package waiting_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stokerhq/stoker/internal/dead"
	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/internal/result"
	"github.com/stokerhq/stoker/internal/waiting"
	"github.com/stokerhq/stoker/storage"
)

func TestManyJobsAreCancelledTogetherAndTheOthersStay(t *testing.T) {
	// The tenant's jobs are listed in the first case, and are too many for that in the second.
	for _, others := range []int{10, 1400} {
		t.Run(fmt.Sprint(others), func(t *testing.T) {
			f := setup(t)
			_, err := f.account.Create(t.Context(), storage.Tables(ledger.Table, result.Table, dead.Table))
			f.check(err)
			tomorrow := time.Now().Add(24 * time.Hour)

			stored := []*waiting.Job{job("north", "large", tomorrow, 100_000), job("south", "large", tomorrow, 100)}
			want := map[string]waiting.Cancellation{"large": {Found: true}, "started": {TooLate: true}, "on its way": {}}
			wantSent := map[string]int{"large": 1}
			for i := range 35 {
				id := fmt.Sprint("post-", i)
				stored = append(stored, job("north", id, tomorrow.Add(time.Duration(i)*time.Minute), 100))
				want[id] = waiting.Cancellation{Found: true}
				wantSent[id] = 1
			}
			for i := range others {
				stored = append(stored, job("north", fmt.Sprint("other-", i), tomorrow, 100))
			}
			f.check(f.store.Put(t.Context(), stored...))
			_, err = f.store.Start(t.Context(), "north", "started")
			f.check(err)

			got, err := f.store.CancelAll(t.Context(), "north", append(slices.Collect(maps.Keys(want)), "post-0"))
			f.check(err)
			if !maps.Equal(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
			if sent := f.received(); !maps.Equal(sent, wantSent) {
				t.Errorf("the queue got %v, want %v", sent, wantSent)
			}
			north := f.collect(f.store.List(t.Context(), "north"))
			south := f.collect(f.store.List(t.Context(), "south"))
			if len(north) != others || len(south) != 1 {
				t.Errorf("%d and %d jobs still wait, want %d and 1", len(north), len(south), others)
			}
		})
	}
}
