package media_test

import (
	"context"
	"fmt"
	"maps"
	"testing"

	"github.com/stokerhq/stoker/internal/handlertest"
	"github.com/stokerhq/stoker/internal/jobtype"
	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/internal/mediaindex"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/proxy"
	"github.com/stokerhq/stoker/worker"
)

// cost handles one batch, and counts its calls.
func (s *site) cost(batch ...worker.Job) proxy.Stats {
	s.t.Helper()
	p := s.NewProxy()
	_, err := handle(s.t.Context(), s.Connect(p), batch...)
	s.Check(err)
	return p.Stats()
}

func numbered(folder string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("%s/%d.png", folder, i)
	}
	return names
}

func (s *site) deletedEvents(names ...string) (batch []worker.Job) {
	for _, name := range names {
		batch = append(batch, s.event(jobtype.BlobDeleted, name))
	}
	return batch
}

func TestADeleteTakesThreeBlobCallsAndWritesFourRows(t *testing.T) {
	s := newSite(t)
	s.add("a.png")
	stats := s.cost(s.delete(2, "a.png"))
	s.shows("a.png", "gone")
	for op, want := range map[proxy.Operation]int{proxy.GetBlobProperties: 1, proxy.CopyBlob: 1, proxy.DeleteBlob: 1, proxy.GetBlob: 0} {
		if got := stats.ByOperation[op]; got != want {
			t.Errorf("it made %d calls of %s, want %d", got, op, want)
		}
	}
	if want := map[string]int{ledger.Table: 3, mediaindex.IndexTable: 1}; !maps.Equal(stats.RowsWritten, want) {
		t.Errorf("it wrote the rows %v, want %v", stats.RowsWritten, want)
	}
}

func TestOneListingAnswersForAFolderThatWasEmptied(t *testing.T) {
	s := newSite(t)
	gone := numbered("album", 20)
	s.add(gone...)
	s.add("album/deep/back.png")
	for _, name := range gone {
		s.remove(name)
	}
	s.upload("album/deep/back.png", 20) // Its event is late.

	stats := s.cost(s.deletedEvents(append(gone, "album/deep/back.png")...)...)
	for _, name := range gone {
		s.shows(name, "gone")
	}
	s.shows("album/deep/back.png", "width=20 uses=0")
	if stats.ByOperation[proxy.ListBlobs] != 1 || stats.ByOperation[proxy.GetBlob] != 1 {
		t.Errorf("want one listing and one read of a blob, got %v", stats.ByOperation)
	}
}

func TestAListingThatIsCutShortRemovesNoRow(t *testing.T) {
	s := newSite(t)
	for _, name := range numbered("album", 70) {
		s.upload(name, 10)
	}
	s.add("album/z.png") // It comes after the listing's one page.

	stats := s.cost(s.deletedEvents(append(numbered("album/gone", 15), "album/z.png")...)...)
	s.shows("album/z.png", "width=10 uses=0")
	if stats.ByOperation[proxy.ListBlobs] != 1 || stats.ByOperation[proxy.GetBlob] != 16 {
		t.Errorf("want one listing and a read of each blob, got %v", stats.ByOperation)
	}
}

func TestNoInterleavingLetsAListingRemoveTheRowOfANewUpload(t *testing.T) {
	scenarios{
		"a folder's deletion and a new upload": func(s *site, r *handlertest.Round) {
			names := numbered("album", 16)
			s.add(names[0])
			s.bump(names[0], 2)
			s.remove(names[0])
			events := func(ctx context.Context, account *storage.Account) error {
				_, err := handle(ctx, account, s.deletedEvents(names...)...)
				return err
			}
			r.Race(events, func() { s.upload(names[0], 20); s.run(s.index(names[0])) })
			s.shows(names[0], "width=20 uses=2")
		},
	}.explore(t)
}
