package workload

import (
	"fmt"
	"time"

	"github.com/stokerhq/stoker/jobs"
)

const (
	privateContainer = "oc-private"
	publicContainer  = "oc-public"

	componentCount = 100
	firstPublished = 1_700_000_000_000

	// commitLag is how many other publishes start while one uploads its files.
	commitLag = 100
)

// Adds is oc.add.
func Adds(w *Workload, n int) {
	for _, v := range w.versions(n) {
		w.add(v)
	}
}

// Publishes is oc.reserve and oc.commit, half of n each.
func Publishes(w *Workload, n int) {
	var commits []jobs.OCCommit
	for _, v := range w.versions(max(1, n/2)) {
		token := w.uuid()
		w.add(jobs.OCReserve{Component: v.Component, Token: token, Publication: v.Publication})
		if commits = append(commits, jobs.OCCommit{Component: v.Component, Token: token}); len(commits) > commitLag {
			w.add(commits[0])
			commits = commits[1:]
		}
	}
	for _, commit := range commits {
		w.add(commit)
	}
}

// Aborts is oc.abort, of open reservations.
func Aborts(w *Workload, n int) {
	for _, v := range w.versions(n) {
		w.add(jobs.OCAbort{Component: v.Component, Token: w.reserve(v, time.Now())})
	}
	delete(w.want, cursor()) // readers see no change
}

// Abandoned is one oc.reclaim, of n versions of which 1 in 49 is a stale reservation.
func Abandoned(w *Workload, n int) {
	for i, v := range w.versions(n) {
		if w.rows[rowOf(v)] = w.want[rowOf(v)]; i%49 == 0 {
			w.reserve(v, time.UnixMilli(v.PublishDate))
		}
	}
	delete(w.want, cursor())
	w.sweep(jobs.OCReclaim{})
}

// Export is one oc.export, of n versions.
func Export(w *Workload, n int) {
	for _, v := range w.versions(n) {
		w.rows[rowOf(v)] = w.want[rowOf(v)]
	}
	delete(w.want, cursor())
	w.wantBlobs[blobName{privateContainer, "components/components.json"}] = true
	w.wantBlobs[blobName{privateContainer, "components/components-details.json"}] = true
	w.sweep(jobs.OCExport{})
}

// reserve stores a reservation that must end up gone, and returns its token.
func (w *Workload) reserve(v jobs.OCAdd, at time.Time) string {
	token := w.uuid()
	w.rows[rowOf(v)], w.want[rowOf(v)] = jobs.Fields{
		"status": "publishing", "publishToken": token, "publishDate": v.PublishDate, "createdAt": at.UnixMilli(), "updatedAt": at.UnixMilli(),
	}, nil
	return token
}

// Backfill is one oc.reconcile, of n versions in components-details.json.
func Backfill(w *Workload, n int) {
	listed := map[string]map[string]jobs.Publication{}
	for _, v := range w.versions(n) {
		if listed[v.Name] == nil {
			listed[v.Name] = map[string]jobs.Publication{}
		}
		listed[v.Name][v.Version] = v.Publication
	}
	details := encode(map[string]any{"lastEdit": firstPublished, "components": listed})
	w.blobs[blobName{privateContainer, "components/components-details.json"}] = blob{"application/json", details}
	w.sweep(jobs.OCReconcile{FromDetails: true})
}

// Registry is one oc.reconcile, of n versions whose files are in both containers.
func Registry(w *Workload, n int) {
	for _, v := range w.versions(n) {
		manifest := fmt.Appendf(nil, `{"name":%q,"version":%q,"oc":{"date":%d,"files":{"template":{"src":"template.js","size":%d}}}}`,
			v.Name, v.Version, v.PublishDate, *v.TemplateSize)
		for _, container := range []string{privateContainer, publicContainer} {
			folder := "components/" + v.Name + "/" + v.Version + "/"
			w.blobs[blobName{container, folder + "package.json"}] = blob{"application/json", manifest}
			w.blobs[blobName{container, folder + "template.js"}] = blob{"text/javascript", make([]byte, *v.TemplateSize)}
		}
	}
	w.sweep(jobs.OCReconcile{})
}

func (w *Workload) sweep(job jobs.Args) {
	w.Env = []string{"STOKER_OC_PRIVATE_CONTAINER=" + privateContainer, "STOKER_OC_PUBLIC_CONTAINER=" + publicContainer}
	w.add(job)
}

// versions returns n versions that must end up committed.
func (w *Workload) versions(n int) []jobs.OCAdd {
	versions := make([]jobs.OCAdd, n)
	for i := range versions {
		release := i / componentCount
		v := jobs.OCAdd{
			Component:   jobs.Component{Name: fmt.Sprint("card-", i%componentCount), Version: fmt.Sprintf("1.%d.%d", release/4, release%4)},
			Publication: jobs.Publication{PublishDate: firstPublished + int64(i)*60_000, TemplateSize: new(500 + w.random.Int64N(3000))},
		}
		versions[i] = v
		w.want[rowOf(v)] = jobs.Fields{
			"status": "committed", "publishToken": nil, "publishDate": v.PublishDate, "templateSize": *v.TemplateSize,
		}
	}
	w.want[cursor()] = jobs.Fields{"status": "cursor"}
	return versions
}

func rowOf(v jobs.OCAdd) place { return place{components, v.Name, v.Version} }

func cursor() place { return place{components, "oc.metadata", "cursor"} }
