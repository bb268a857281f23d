package media_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/stokerhq/stoker/internal/handlertest"
	"github.com/stokerhq/stoker/internal/jobtype"
	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/internal/mediaindex"
	"github.com/stokerhq/stoker/internal/wire"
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

func TestDeletesThatShareAListingAreEachDecidedAsIfAlone(t *testing.T) {
	s := newSite(t)
	plain := numbered("album", 16)
	s.add(plain...)
	s.add("album/tagged.png", "album/held.png", "album/newer.png", "album/used.png")
	s.upload("album/unindexed.png", 10)
	_, err := s.sdk("album/tagged.png").SetTags(t.Context(), map[string]string{"rights": "press only"}, nil)
	s.Check(err)
	p := s.NewProxy()
	p.LockBlob(wire.MediaContainer, s.path("album/held.png"), proxy.LegalHold)
	s.bump("album/used.png", 1)

	var batch []worker.Job
	for _, name := range append(plain, "album/tagged.png", "album/unindexed.png", "album/missing.png", "album/held.png", "album/used.png") {
		batch = append(batch, s.delete(2, name))
	}
	batch = append(batch, s.delete(-1, "album/newer.png"))
	outcomes, err := handle(t.Context(), s.Connect(p), batch...)
	s.Check(err)

	var verdicts []string
	for _, outcome := range outcomes {
		verdicts = append(verdicts, handlertest.Verdict(outcome))
	}
	if want := strings.Repeat("applied ", len(plain)+3) + "failed failed superseded"; strings.Join(verdicts, " ") != want {
		t.Errorf("the outcomes are %v, want %s", verdicts, want)
	}
	if calls := p.Stats().ByOperation; calls[proxy.ListBlobs] != 1 || calls[proxy.GetBlobProperties] >= len(plain) {
		t.Errorf("want one listing in place of most reads, got %v", calls)
	}
	for _, name := range append(plain, "album/tagged.png", "album/unindexed.png") {
		s.shows(name, "gone")
	}
	s.shows("album/held.png", "width=10 uses=0")
	s.shows("album/newer.png", "width=10 uses=0")
	s.shows("album/used.png", "width=10 uses=1")

	s.run(s.ref(3, "album/tagged.png", 1))
	tags, err := s.sdk("album/tagged.png").GetTags(t.Context(), nil)
	s.Check(err)
	if len(tags.BlobTagSet) != 1 {
		t.Errorf("the restored blob has %d tags, want 1", len(tags.BlobTagSet))
	}
}

func TestBlobsAreReadWhereTheServiceRefusesToListTheirFolder(t *testing.T) {
	s := newSite(t)
	names := numbered("album", 16)
	s.add(names[0], names[1])
	s.remove(names[0])
	s.Proxy.Intercept(func(c *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
		if c.Operation == proxy.ListBlobs {
			return c.Fail(http.StatusConflict, "PathConflict")
		}
		return forward()
	})
	_, err := handle(t.Context(), s.Connect(s.Proxy), s.deletedEvents(names...)...)
	s.Check(err)
	s.shows(names[0], "gone")
	s.shows(names[1], "width=10 uses=0")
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
