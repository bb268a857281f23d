package jobs

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/stokerhq/stoker/internal/column"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/storage"
)

const (
	maxPathLength = 1024
	maxDelta      = 1_000_000
)

// Media names one of a tenant's blobs.
type Media struct {
	Tenant string `json:"tenant"`
	Path   string `json:"path"`
}

// Lane batches a tenant's media jobs, which share a partition.
func (m Media) Lane() Lane { return Lane{Tenant: m.Tenant} }

// Validate checks that the path is a blob's name, within the tenant's folder.
func (m Media) Validate() error {
	if err := wire.CheckPartition(m.Tenant, "type", "Media"); err != nil {
		return err
	}
	if n := storage.Length(m.Path); n > maxPathLength {
		return fmt.Errorf("path is %d characters long; a blob's name holds %d", n, maxPathLength)
	}
	if !utf8.ValidString(m.Path) {
		return fmt.Errorf("path %q holds a broken character", m.Path)
	}
	if rest, ok := strings.CutPrefix(m.Path, m.Tenant+"/"); !ok || rest == "" {
		return fmt.Errorf("path %q must name a blob in the tenant's folder %q", m.Path, m.Tenant+"/")
	}
	// The service reads \ as /, and resolves dots before it looks at the name.
	for segment := range strings.FieldsFuncSeq(m.Path, func(r rune) bool { return r == '/' || r == '\\' }) {
		if segment == "." || segment == ".." {
			return fmt.Errorf("path %q holds the segment %q, which could lead out of the tenant's folder", m.Path, segment)
		}
	}
	return nil
}

// MediaRef adds Delta to the manual count of uses, once.
type MediaRef struct {
	Media
	Delta int64 `json:"delta"`
}

// Kind is "media.ref".
func (MediaRef) Kind() string { return "media.ref" }

// Stamped requires an id and a time.
func (MediaRef) Stamped() {}

// Validate checks the path and the size of the step.
func (r MediaRef) Validate() error {
	if r.Delta < -maxDelta || r.Delta > maxDelta {
		return fmt.Errorf("delta is %d; it must be within ±%d", r.Delta, maxDelta)
	}
	return r.Media.Validate()
}

// MediaIndex makes the index row match the blob as it is now.
type MediaIndex struct {
	Media
}

// Kind is "media.index".
func (MediaIndex) Kind() string { return "media.index" }

// MediaUpdate sets a picture's alt text.
type MediaUpdate struct {
	Media
	AltText string `json:"altText"`
}

// Kind is "media.update".
func (MediaUpdate) Kind() string { return "media.update" }

// Stamped requires an id and a time.
func (MediaUpdate) Stamped() {}

// Validate checks the path, and that a column holds the text.
func (u MediaUpdate) Validate() error {
	return cmp.Or(u.Media.Validate(), column.CheckRow(storage.Props{"altText": storage.String(u.AltText)}, 0, 0))
}

// MediaDelete moves an unused blob to the trash.
type MediaDelete struct {
	Media
}

// Kind is "media.delete".
func (MediaDelete) Kind() string { return "media.delete" }

// Stamped requires an id and a time.
func (MediaDelete) Stamped() {}

// MediaReconcile repairs the index from the container, and references from the content.
type MediaReconcile struct {
	// Tenant, if set, is the only one repaired.
	Tenant string `json:"tenant,omitempty"`

	// Recount zeroes the counts that the application set itself.
	Recount bool `json:"recount,omitzero"`

	// Force removes index rows without blobs even where they are a large share of a tenant.
	Force bool `json:"force,omitzero"`

	// DryRun reports, and changes nothing.
	DryRun bool `json:"dryRun,omitzero"`
}

// Kind is "media.reconcile".
func (MediaReconcile) Kind() string { return "media.reconcile" }

// Validate checks the tenant's name.
func (r MediaReconcile) Validate() error {
	if r.Tenant == "" {
		return nil
	}
	return wire.CheckPartition(r.Tenant, "type", "Media")
}

// LedgerPrune drops bookkeeping, results, payloads and trash that are over 30 days old.
type LedgerPrune struct{}

// Kind is "ledger.prune".
func (LedgerPrune) Kind() string { return "ledger.prune" }
