package workload

import (
	"time"

	"github.com/stokerhq/stoker/internal/result"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

// Restores is content.restore, of items that were deleted. The baseline has no
// history, so each item also has a copy in a collection of its own.
func Restores(partitions int) Shape {
	return func(w *Workload, n int) {
		for _, item := range (Saves{Partitions: partitions}).items(w, n) {
			fields := w.fields(0)
			w.existing(ApplicationRows, item, fields)
			w.existing(ApplicationRows, jobs.Item{Tenant: item.Tenant, Type: item.Type + "Copy", ID: item.ID}, fields)
			w.History = append(w.History, w.job(jobs.Delete{Item: item}))
			w.add(jobs.Restore{Item: item})
		}
	}
}

// Chains renames items: each job is a save under a new id, and then a delete of the old one.
func Chains(partitions int) Shape {
	return func(w *Workload, n int) {
		for _, old := range (Saves{Partitions: partitions}).items(w, n) {
			fields := w.fields(0)
			w.existing(OwnRows, old, fields)
			renamed := jobs.Item{Tenant: old.Tenant, Type: old.Type, ID: w.uuid()}
			job := w.job(jobs.Save{Item: renamed, Fields: fields, IfNoneMatch: new("*")})
			job.Then = new(w.job(jobs.Delete{Item: old}))
			w.Jobs = append(w.Jobs, job)
			w.want[placeOf(old)] = nil
			w.want[placeOf(renamed)] = fields
		}
	}
}

// Cancels is job.cancel, of saves that wait for tomorrow.
func Cancels(w *Workload, n int) {
	for _, item := range (Saves{}).items(w, n) {
		waiting := w.job(jobs.Save{Item: item, Fields: w.fields(0)})
		waiting.RunAt = time.Now().Add(24 * time.Hour)
		w.History = append(w.History, waiting)
		w.add(jobs.Cancel{Tenant: item.Tenant, Job: waiting.ID})
		w.want[place{result.Table, item.Tenant, storage.Digest(waiting.ID)}] = jobs.Fields{"code": jobs.Cancelled}
	}
}

// FormDeletes is form.delete, of submissions that exist.
func FormDeletes(partitions int) Shape {
	return func(w *Workload, n int) {
		for i := range n {
			erased := jobs.FormDelete{Tenant: tenant(i % partitions), Form: "contact", ID: w.uuid()}
			at := place{forms, erased.Tenant + ":" + erased.Form, erased.ID}
			w.rows[at] = jobs.Fields{"message": w.prose(120)}
			w.want[at] = nil
			w.add(erased)
		}
	}
}
