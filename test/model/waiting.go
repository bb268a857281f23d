package model

import "time"

const (
	cancelled = "refused cancelled"
	tooLate   = "refused too_late"

	// soon is long enough that a job is parked, unless it is held up in the queue.
	soon = 8 * time.Second

	// Never is the delay of the jobs that only a cancellation ends.
	Never = 24 * time.Hour
)

// waitingStories are the kinds of story that send a job with runAt.
func waitingStories() []func(*story) {
	return []func(*story){
		(*story).scheduledSave,
		(*story).scheduledPatch,
		(*story).scheduledLink,
		(*story).cancelWhileWaiting,
		(*story).cancelBeforeArrival,
		(*story).cancelAfterRun,
		(*story).cancelAtLastMoment,
	}
}

// scheduledSave is ordered by its runAt, so it replaces a save whose time is after its own.
func (s *story) scheduledSave() {
	s.Name = "an item is saved while a save of it waits"
	scheduled := s.scheduled(Save, soon, applied)
	s.job(Save, applied, "superseded")
	s.Ops = append(s.Ops, scheduled)
	s.Rows[scheduled.row()] = scheduled.Fields
}

func (s *story) scheduledPatch() {
	s.Name = "an item is saved while a patch of it waits"
	first := s.job(Save, applied)
	publish := s.scheduled(Patch, soon, applied)
	publish.Fields = object{"published": true}
	publish.After = first
	edit := s.job(Save, applied)
	s.Ops = append(s.Ops, publish)
	s.Rows[edit.row()] = merged(edit.Fields, publish.Fields)
}

func (s *story) scheduledLink() {
	s.Name = "a link of a chain waits"
	first := s.job(Save, applied)
	second := s.link(first, Save, applied)
	second.Delay = soon
	s.Ops = append(s.Ops, first)
	s.Rows[second.row()] = second.Fields
}

// cancelWhileWaiting sends the chain again after its cancellation, which must still hold.
func (s *story) cancelWhileWaiting() {
	s.Name = "a waiting chain is cancelled"
	kept := s.job(Save, applied)
	scheduled := s.scheduled(Save, Never, cancelled)
	s.link(scheduled, Delete, skipped)
	s.cancel(scheduled, applied)
	s.Ops = append(s.Ops, scheduled)
	s.Rows[kept.row()] = kept.Fields
}

func (s *story) cancelBeforeArrival() {
	s.Name = "a job is cancelled before it arrives"
	kept := s.job(Save, applied)
	cancel := s.job(Cancel, applied)
	scheduled := s.scheduled(Save, time.Second, cancelled)
	scheduled.After = cancel
	cancel.Source = scheduled
	s.Ops = append(s.Ops, cancel)
	s.Rows[kept.row()] = kept.Fields
}

func (s *story) cancelAfterRun() {
	s.Name = "a job is cancelled after it has run"
	scheduled := s.scheduled(Save, time.Second, applied)
	s.cancel(scheduled, tooLate).After = scheduled
	s.Ops = append(s.Ops, scheduled)
	s.Rows[scheduled.row()] = scheduled.Fields
}

// cancelAtLastMoment may end either way, but the item and both results must agree.
func (s *story) cancelAtLastMoment() {
	s.Name = "a job is cancelled just as it is due"
	scheduled := s.scheduled(Save, 100*time.Millisecond, applied, cancelled)
	s.Race = s.cancel(scheduled, tooLate, applied)
	s.Rows[scheduled.row()] = scheduled.Fields
}

// scheduled adds a job that is due some time after it is first sent.
func (s *story) scheduled(kind Kind, delay time.Duration, results ...string) *Op {
	op := s.job(kind, results...)
	op.Delay = delay
	return op
}

func (s *story) cancel(job *Op, results ...string) *Op {
	op := s.job(Cancel, results...)
	op.Source = job
	return op
}
