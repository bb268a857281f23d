package workload

import (
	"bytes"
	"fmt"
	"image"
	"image/jpeg"
	"maps"
	"path"

	"github.com/stokerhq/stoker/internal/jobtype"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

const (
	width, height = 320, 200

	// mediaTenants is how many tenants upload.
	mediaTenants = 5

	// albumSize is how many pictures a tenant's items choose from.
	albumSize = 20
)

// Bumps is media.ref, on 5 pictures of one tenant.
func Bumps(w *Workload, n int) {
	pictures := w.album(tenant(0), 5)
	for range n {
		m := pictures[w.random.IntN(len(pictures))]
		w.add(jobs.MediaRef{Media: m, Delta: 1})
		w.use(m)
	}
}

// Uploads is Event Grid's events for new pictures.
func Uploads(w *Workload, n int) {
	for i := range n {
		w.announce(jobtype.BlobCreated, w.upload(tenant(i%mediaTenants), w.photo()), nil)
	}
}

// HugeUploads is [Uploads] of 200 MB each.
func HugeUploads(w *Workload, n int) {
	data := make([]byte, 200_000_000)
	copy(data, w.photo())
	for range n {
		w.announce(jobtype.BlobCreated, w.upload(tenant(0), data), nil)
	}
}

// Removals is Event Grid's events for pictures that have been deleted.
func Removals(w *Workload, n int) {
	for i := range n {
		w.announce(jobtype.BlobDeleted, w.ghost(tenant(i%mediaTenants)), nil)
	}
}

// Renames is Event Grid's events for pictures that have been renamed.
func Renames(w *Workload, n int) {
	for i := range n {
		from, to := w.ghost(tenant(i%mediaTenants)), w.upload(tenant(i%mediaTenants), w.photo())
		w.announce(jobtype.BlobRenamed, to, map[string]any{"api": "RenameFile", "sourceUrl": address(from), "destinationUrl": address(to)})
	}
}

// Indexes is media.index, of new pictures.
func Indexes(w *Workload, n int) {
	for i := range n {
		w.add(jobs.MediaIndex{Media: w.upload(tenant(i%mediaTenants), w.photo())})
	}
}

// AltTexts is media.update.
func AltTexts(w *Workload, n int) {
	for i := range n {
		update := jobs.MediaUpdate{Media: w.album(tenant(i%mediaTenants), 1)[0], AltText: w.prose(60)}
		w.add(update)
		w.want[indexOf(update.Media)]["altText"] = update.AltText
	}
}

// MediaDeletes is media.delete, of unused pictures.
func MediaDeletes(w *Workload, n int) {
	for i := range n {
		m := w.album(tenant(i%mediaTenants), 1)[0]
		w.add(jobs.MediaDelete{Media: m})
		w.want[indexOf(m)], w.wantBlobs[blobName{wire.MediaContainer, m.Path}] = nil, false
	}
}

// AmongOthers is a shape whose tenants keep ten other pictures for each of its units.
func AmongOthers(shape Shape) Shape {
	return func(w *Workload, n int) {
		shape(w, n)
		for i := range 10 * n {
			m := w.upload(tenant(i%mediaTenants), w.photo())
			w.rows[indexOf(m)] = w.want[indexOf(m)]
		}
	}
}

// Unindexed is one media.reconcile, of n pictures that have no rows.
func Unindexed(w *Workload, n int) {
	for i := range n {
		w.upload(tenant(i%mediaTenants), w.photo())
	}
	w.add(jobs.MediaReconcile{})
}

// MediaRows is an index of n pictures in one tenant, without their blobs.
func MediaRows(w *Workload, n int) {
	for range n {
		at := indexOf(w.upload(tenant(0), w.photo()))
		w.rows[at] = w.want[at]
	}
	clear(w.blobs)
}

// albums are the pictures that each tenant's items choose from.
type albums map[string][]jobs.Media

// show returns the paths of n different pictures, and counts a use of each.
func (a albums) show(w *Workload, tenant string, n int) (paths []string) {
	if a[tenant] == nil {
		a[tenant] = w.album(tenant, albumSize)
	}
	shuffle(w, a[tenant])
	for _, m := range a[tenant][:n] {
		w.use(m)
		paths = append(paths, m.Path)
	}
	return paths
}

// album returns new pictures that are indexed before the run.
func (w *Workload) album(tenant string, n int) []jobs.Media {
	pictures := make([]jobs.Media, n)
	for i := range pictures {
		pictures[i] = w.upload(tenant, w.photo())
		w.History = append(w.History, w.job(jobs.MediaIndex{Media: pictures[i]}))
	}
	return pictures
}

func (w *Workload) use(m jobs.Media) {
	row := w.want[indexOf(m)]
	uses, _ := row["refCount"].(int)
	row["refCount"] = uses + 1
}

func (w *Workload) upload(tenant string, data []byte) jobs.Media {
	m := jobs.Media{Tenant: tenant, Path: fmt.Sprintf("%s/Artwork/%s/IMG_%04d.jpg", tenant, w.uuid()[:13], w.random.IntN(10_000))}
	w.blobs[blobName{wire.MediaContainer, m.Path}] = blob{"image/jpeg", data}
	w.want[indexOf(m)] = jobs.Fields{
		"path": m.Path, "filename": path.Base(m.Path), "mime": "image/jpeg", "size": len(data), "width": width, "height": height,
	}
	return m
}

// ghost returns a picture whose blob is gone, and whose row must go.
func (w *Workload) ghost(tenant string) jobs.Media {
	m := w.upload(tenant, w.photo())
	delete(w.blobs, blobName{wire.MediaContainer, m.Path})
	w.rows[indexOf(m)], w.want[indexOf(m)] = w.want[indexOf(m)], nil
	return m
}

func (w *Workload) announce(event string, m jobs.Media, more map[string]any) {
	data := map[string]any{"api": "PutBlob", "requestId": w.uuid(), "contentType": "image/jpeg", "blobType": "BlockBlob", "url": address(m)}
	maps.Copy(data, more)
	w.Jobs = append(w.Jobs, wire.Envelope{
		ID: w.uuid(), Type: event, Subject: "/blobServices/default/containers/media/blobs/" + m.Path, Data: encode(data),
	})
}

func address(m jobs.Media) string { return "https://example.com/media/" + m.Path }

// photo is one JPEG of about 40 kB, which every picture shares.
func (w *Workload) photo() []byte {
	if w.jpeg == nil {
		noise := image.NewGray(image.Rect(0, 0, width, height))
		_, _ = w.source.Read(noise.Pix)
		var file bytes.Buffer
		_ = jpeg.Encode(&file, noise, nil) // only the writer can fail
		w.jpeg = file.Bytes()
	}
	return w.jpeg
}

func indexOf(m jobs.Media) place { return place{Media, m.Tenant + ":Media", storage.Digest(m.Path)} }
