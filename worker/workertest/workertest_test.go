package workertest_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/worker"
	"github.com/stokerhq/stoker/worker/workertest"
)

type greet struct {
	Name string `json:"name"`
}

func (greet) Kind() string { return "greet" }

func TestOutcomesComeBackInOrderAndJobsCanBeRedelivered(t *testing.T) {
	seen := make(chan string, 10)
	h := workertest.New(t, func(w *worker.Worker) {
		worker.Handle(w, func(_ context.Context, job worker.Job, g greet) error {
			seen <- job.ID
			return map[string]error{"stranger": worker.Refuse("unknown", "who?"), "": worker.Invalid(errors.New("no name"))}[g.Name]
		})
	})

	got := append(h.DoAll(greet{"stranger"}, greet{""}), h.Do(greet{"world"}, jobs.WithID("last")))
	want := []jobs.Result{{Outcome: jobs.Refused, Code: "unknown", Error: "who?"}, {Outcome: jobs.Dead, Code: "invalid", Error: "no name"}, {Outcome: jobs.Applied}}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}

	h.Redeliver()
	if len(seen) != 6 {
		t.Fatalf("the handler ran %d times, want 6", len(seen))
	}
	if ids := []string{<-seen, <-seen, <-seen, <-seen}; ids[3] != "last" {
		t.Errorf("the jobs ran in the order %q", ids)
	}
}
