package mediaindex

import (
	"cmp"
	"crypto/rand"
	"maps"
	"path"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/internal/column"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/storage"
)

// Record is an index row, with its bookkeeping read.
type Record struct {
	Props storage.Props
	notes notes
	etag  string
}

// notes are an index row's _stoker.
type notes struct {
	// Blob is the ETag of the blob that the row describes, and Replaced when it
	// took the place of another, in Unix nanoseconds.
	Blob     string `json:"blob,omitempty"`
	Replaced int64  `json:"replaced,omitzero"`

	// Revision is of the total that was projected last, and Added what that put
	// on top of the application's own count.
	Revision int64 `json:"rev,omitzero"`
	Added    int64 `json:"added,omitzero"`

	// Deltas and Items are that total's counts, from which a lost total is rebuilt.
	Deltas int64 `json:"deltas,omitzero"`
	Items  int64 `json:"items,omitzero"`

	// AltHash shows whether the application has changed altText since AltVersion.
	AltVersion jobs.Version `json:"alt,omitzero"`
	AltHash    string       `json:"altHash,omitempty"`

	// Born identifies a row that Stoker inserted, and HeirOf the row whose count it has Inherited.
	Born      string `json:"born,omitempty"`
	HeirOf    string `json:"heirOf,omitempty"`
	Inherited int64  `json:"inherited,omitzero"`

	// Imported is the time of the last import that set the row, in Unix nanoseconds.
	Imported int64 `json:"imported,omitzero"`
}

// RecordOf reads an index row. A nil row gives nil.
func RecordOf(row *storage.Row) *Record {
	if row == nil {
		return nil
	}
	r := &Record{Props: maps.Clone(row.Props), etag: row.ETag}
	if json.Unmarshal([]byte(row.Props[wire.Bookkeeping].Text()), &r.notes) != nil {
		r.notes = notes{} // the application wrote the row
	}
	delete(r.Props, wire.Bookkeeping)
	if hash := altHash(r.Props["altText"].Text()); hash != r.notes.AltHash {
		r.notes.AltHash = hash
		if edited := jobs.At(row.Timestamp); edited.After(r.notes.AltVersion) {
			r.notes.AltVersion = edited
		}
	}
	return r
}

func newRecord() *Record {
	return &Record{Props: storage.Props{"refCount": storage.Int(0)}, notes: notes{Born: rand.Text()[:10]}}
}

func altHash(text string) string {
	if text == "" {
		return ""
	}
	return storage.Digest(text)[:16]
}

// Path is the blob's name, or "" if the application left it out.
func (r *Record) Path() string { return r.Props["path"].Text() }

// BlobETag is of the blob that the row describes, or "" if the application wrote the row.
func (r *Record) BlobETag() string { return r.notes.Blob }

// describes reports whether there is a row, and it is about that version of the blob.
func (r *Record) describes(blob *blobstore.Blob) bool { return r != nil && r.notes.Blob == blob.ETag }

// AltVersion is of the write that set altText.
func (r *Record) AltVersion() jobs.Version { return r.notes.AltVersion }

// Own is what the application has counted itself.
func (r *Record) Own() int64 { return r.Props.Int("refCount") - r.notes.Added }

// inherits reports whether t holds a removed row that r has yet to take over.
func (r *Record) inherits(t Total) bool {
	return !r.Ahead(t) && r.notes.Born != "" && t.OwnFrom != "" && t.OwnFrom != r.notes.Born && t.OwnFrom != r.notes.HeirOf
}

// ownWith is Own once t is projected. A removed row's count includes those of
// all earlier rows, of which a row whose insert stalled may already have taken one.
func (r *Record) ownWith(t Total) int64 {
	if r.inherits(t) {
		return r.Own() - r.notes.Inherited + t.Own
	}
	return r.Own()
}

// inheritProps gives the row the saved properties that it lacks.
func (r *Record) inheritProps(saved storage.Props) {
	for name, value := range saved {
		_, has := r.Props[name]
		switch name {
		case "filename":
			has = r.Props[name].Text() != path.Base(r.Path())
		case "width", "height": // They hold only for the same bytes.
			has = has || saved.Int("size") != r.Props.Int("size")
		}
		if !has {
			r.Props[name] = value
		}
	}
}

// Behind reports whether projecting t would change the row.
func (r *Record) Behind(t Total) bool { return r.clone().project(t, false) }

func (r *Record) clone() *Record { return &Record{maps.Clone(r.Props), r.notes, r.etag} }

// project brings the row up to a total, unless it is ahead of it, and reports
// whether that changed it. recount drops the application's own count.
func (r *Record) project(t Total, recount bool) (changed bool) {
	if r.Ahead(t) {
		return false
	}
	// These two alone are no reason to write a row that lacks them.
	r.notes.Deltas = t.Deltas
	r.notes.Items = max(t.Items, t.Floor)
	before := r.notes

	own := r.ownWith(t)
	if r.inherits(t) {
		r.inheritProps(t.Saved)
		r.notes.HeirOf = t.OwnFrom
		r.notes.Inherited = t.Own
	}
	if recount {
		own = 0
		r.notes.Inherited = 0
	}
	count := t.Count(own)
	r.notes.Revision = t.Revision
	r.notes.Added = count - own
	if stored, ok := r.Props["refCount"].Int(); !ok || stored != count {
		r.Props["refCount"] = storage.Int(count)
		changed = true
	}
	used := time.Unix(0, t.UsedAt).Truncate(time.Millisecond)
	if t.UsedAt != 0 && used.After(r.Props.Time("lastUsedAt")) {
		r.Props["lastUsedAt"] = column.ISOTime(used)
		changed = true
	}
	if t.AltVersion.After(r.notes.AltVersion) {
		r.Props["altText"] = storage.String(t.Alt)
		r.notes.AltVersion = t.AltVersion
		r.notes.AltHash = altHash(t.Alt)
	}
	return changed || r.notes != before
}

// describe makes the row match a blob, and keeps the properties that are not about its bytes.
func (r *Record) describe(d *description, now time.Time) {
	// The application may know the dimensions of a format that we cannot read.
	if r.Props.Int("size") != d.Size {
		delete(r.Props, "width")
		delete(r.Props, "height")
	}
	if d.Width > 0 && d.Height > 0 {
		r.Props["width"] = storage.Int(int64(d.Width))
		r.Props["height"] = storage.Int(int64(d.Height))
	}
	// The application may keep the name that the file had before it was cleaned.
	if r.Props["filename"].Text() == "" {
		r.Props["filename"] = storage.String(path.Base(d.Name))
	}
	r.Props["path"] = storage.String(d.Name)
	r.Props["mime"] = storage.String(d.Mime)
	r.Props["size"] = storage.Int(d.Size)
	if r.notes.Blob != "" {
		r.notes.Replaced = now.UnixNano()
	}
	r.notes.Blob = d.ETag
}

// saveIn returns t with a copy of the row, which is about to be removed.
func (r *Record) saveIn(t Total) Total {
	saved := r.clone()
	if r.inherits(t) {
		saved.inheritProps(t.Saved)
	}
	t.Own = r.ownWith(t)
	t.OwnFrom = cmp.Or(r.notes.Born, r.etag)
	if r.notes.AltVersion.After(t.AltVersion) {
		t.Alt = r.Props["altText"].Text()
		t.AltVersion = r.notes.AltVersion
	}
	if used := r.Props.Time("lastUsedAt"); !used.IsZero() {
		t.UsedAt = max(t.UsedAt, used.UnixNano())
	}
	for _, name := range []string{"path", "refCount", "altText", "lastUsedAt"} { // The total has fields for these.
		delete(saved.Props, name)
	}
	t.Saved = saved.Props
	return t
}

func (r *Record) stored() storage.Props {
	props := maps.Clone(r.Props)
	text, _ := json.Marshal(r.notes) // plain fields
	props[wire.Bookkeeping] = storage.String(string(text))
	return props
}
