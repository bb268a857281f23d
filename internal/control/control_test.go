package control_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stokerhq/stoker/internal/control"
	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/internal/messaging"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/expect"
	"github.com/stokerhq/stoker/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func setup(t *testing.T) (*control.Store, *storage.Account) {
	t.Parallel()
	account, err := storage.Open(storage.Config{ConnectionString: rig.New(t).ConnectionString()})
	expect.NoError(t, err)
	_, err = account.Create(t.Context(), append(ledger.Schema(), storage.Queues(jobs.DefaultQueue)...))
	expect.NoError(t, err)
	return control.New(account), account
}

func TestAPauseHoldsOnlyWhatItNames(t *testing.T) {
	for pause, want := range map[control.Pause]bool{
		{Tenant: "north"}: true, {Type: "a"}: true, {Tenant: "north", Type: "a"}: true,
		{Tenant: "south"}: false, {Type: "b"}: false, {Tenant: "north", Type: "b"}: false,
	} {
		if got := pause.Holds("north", "a"); got != want {
			t.Errorf("the pause of %s holds the job: %v", pause, got)
		}
	}
}

func TestResumeLiftsExactlyOnePause(t *testing.T) {
	store, _ := setup(t)
	tenant, narrow := control.Pause{Tenant: "o'neil"}, control.Pause{Tenant: "o'neil", Type: "a/b"}
	for _, p := range []control.Pause{tenant, tenant, narrow} {
		expect.NoError(t, store.Pause(t.Context(), p))
	}
	if store.Pause(t.Context(), control.Pause{}) == nil {
		t.Error("a pause that names nothing was accepted")
	}
	for _, want := range []bool{true, false} {
		if found, err := store.Resume(t.Context(), tenant); found != want || err != nil {
			t.Errorf("Resume gives %v, %v; want %v", found, err, want)
		}
	}
	if left, err := store.Pauses(t.Context()); len(left) != 1 || left[0].Type != narrow.Type || left[0].Since.IsZero() {
		t.Errorf("the pauses are %v, %v", left, err)
	}
}

func TestTheHorizonOnlyRises(t *testing.T) {
	store, _ := setup(t)
	now := time.Now()
	expect.NoError(t, store.RaiseHorizon(t.Context(), now))
	expect.NoError(t, store.RaiseHorizon(t.Context(), now.Add(-time.Hour)))
	if got, err := store.Horizon(t.Context()); !got.Equal(now) {
		t.Errorf("the horizon is %v, %v; want %v", got, err, now)
	}
}

func TestACheckpointAdvancesOnlyFromWhereItWasRead(t *testing.T) {
	store, _ := setup(t)
	job := jobs.Receipt{Tenant: "north", ID: "run/" + strings.Repeat("é", 250)}
	state := `"` + strings.Repeat("x", 400_000) + `"`
	for range 2 { // an insert, and then an update
		point, err := store.Checkpoint(t.Context(), job)
		expect.NoError(t, err)
		point.State = []byte(state)
		expect.NoError(t, store.Advance(t.Context(), point))
		if err := store.Advance(t.Context(), point); !storage.Stale(err) {
			t.Errorf("advancing again gives %v", err)
		}
	}
	expect.NoError(t, store.Advance(t.Context(), control.Checkpoint{Job: jobs.Receipt{ID: "other"}}))
	if all, err := store.Checkpoints(t.Context(), "run"); len(all) != 1 || all[0].Job != job || string(all[0].State) != state {
		t.Errorf("got %d checkpoints, %v", len(all), err)
	}
}

func TestMeasuringCountsHiddenMessagesAndTakesNone(t *testing.T) {
	_, account := setup(t)
	queue := messaging.Open(account, jobs.DefaultQueue)
	expect.NoError(t, queue.Send(t.Context(), "{}", 0))
	expect.NoError(t, queue.Send(t.Context(), "{}", time.Hour))
	for range 2 {
		if b, err := control.Measure(t.Context(), queue); err != nil || b.Depth != 2 || b.Visible != 1 || b.Oldest.IsZero() || !b.Expires.IsZero() {
			t.Errorf("got %+v, %v", b, err)
		}
	}
}
