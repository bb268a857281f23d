package ledger_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stokerhq/stoker/internal/handlertest"
	"github.com/stokerhq/stoker/internal/ledger"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/proxy"
)

const crowdOfTenants = 60

func tenantName(i int) string { return fmt.Sprintf("tenant_%02d", i) }

// raise stores a watermark for the type Page.
func raise(t *testing.T, h *handlertest.Harness, tenant string, nanos int64) {
	if err := ledger.RaiseWatermark(t.Context(), ledger.Tenant(h.Storage, tenant).View(), "Page", nanos); err != nil {
		t.Error(err)
	}
}

// readAll reads the watermarks of all the tenants at once. Only the seventh has one.
func readAll(t *testing.T, reader *ledger.WatermarkReader) {
	var reads sync.WaitGroup
	for i := range crowdOfTenants {
		reads.Go(func() {
			want := int64(ledger.NoWatermark)
			if i == 7 {
				want = 42
			}
			got, err := reader.Read(t.Context(), tenantName(i), "Page")
			if err != nil || got != want {
				t.Errorf("%s has the watermark %d, %v; want %d", tenantName(i), got, err, want)
			}
		})
	}
	reads.Wait()
}

// crowdedReader returns a reader that has enough reads under way to share all further ones.
func crowdedReader(t *testing.T, h *handlertest.Harness) *ledger.WatermarkReader {
	const stuck = 8
	arrived := make(chan struct{}, stuck)
	release := make(chan struct{})
	h.Proxy.Intercept(func(c *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
		if c.Partition == "stuck" {
			arrived <- struct{}{}
			<-release
		}
		return forward()
	})
	reader := ledger.NewWatermarkReader(h.Connect(h.Proxy))
	var reads sync.WaitGroup
	for range stuck {
		reads.Go(func() { _, _ = reader.Read(t.Context(), "stuck", "Page") })
		<-arrived
	}
	t.Cleanup(func() {
		close(release)
		reads.Wait()
	})
	return reader
}

func TestSmallTenantsShareTheReadsOfTheirWatermarks(t *testing.T) {
	h := newHarness(t)
	raise(t, h, tenantName(7), 42)
	h.Check(ledger.RaiseWatermark(t.Context(), ledger.Tenant(h.Storage, tenantName(8)).View(), "Hero", 43))
	reader := crowdedReader(t, h)

	before := h.Proxy.Stats().Calls
	readAll(t, reader)
	if calls := h.Proxy.Stats().Calls - before; calls > crowdOfTenants/2 {
		t.Errorf("%d reads took %d calls", crowdOfTenants, calls)
	}
}

func TestWatermarksAreReadOneByOneBesideALargeLedger(t *testing.T) {
	h := newHarness(t)
	raise(t, h, tenantName(7), 42)
	view := ledger.Tenant(h.Storage, tenantName(7)).View()
	keys := make([]string, 10*crowdOfTenants)
	for i := range keys {
		keys[i] = ledger.ItemKey("Page", fmt.Sprint(i)) // These sort before the watermark.
	}
	view.Assume(keys...)
	h.Check(view.UpdateEach(t.Context(), keys, func(key string, _ *storage.Row) storage.Write { return storage.Insert(key, nil) }))
	reader := crowdedReader(t, h)
	readAll(t, reader)

	before := h.Proxy.Stats().ByOperation[proxy.QueryEntities]
	readAll(t, reader)
	if queries := h.Proxy.Stats().ByOperation[proxy.QueryEntities] - before; queries > 0 {
		t.Errorf("%d more queries were tried", queries)
	}
}

func TestASharedReadSeesAWatermarkThatWasRaisedBeforeItBegan(t *testing.T) {
	h := newHarness(t)
	reader := crowdedReader(t, h)
	var tenants sync.WaitGroup
	for i := range 12 {
		tenants.Go(func() {
			for nanos := range int64(10) {
				raise(t, h, tenantName(i), nanos)
				got, err := reader.Read(t.Context(), tenantName(i), "Page")
				if err != nil || got != nanos {
					t.Errorf("%s has the watermark %d, %v; want %d", tenantName(i), got, err, nanos)
				}
			}
		})
	}
	tenants.Wait()
}
