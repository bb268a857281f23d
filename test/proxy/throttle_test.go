package proxy_test

import (
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/data/aztables"

	"github.com/stokerhq/stoker/test/proxy"
)

// At one row a second, a hundred rows leave a debt that outlasts the test.

func TestThrottlingStrikesOnlyTheChosenPartitionThatIsOverItsRate(t *testing.T) {
	f := newFixture(t)
	f.Proxy.SetThrottle(proxy.Throttle{RowsPerSecond: 1, Partitions: func(key string) bool { return key != "free" }})
	must(t, f.submit(inserts("busy", 100, nil)...))
	wantError(t, f.add("busy", "r", nil), 503, "ServerBusy")
	must(t, f.add("idle", "r", nil))
	must(t, f.submit(inserts("free", 100, nil)...))
	must(t, f.add("free", "r", nil))
	equal(t, "calls throttled", f.Proxy.Stats().Throttled, 1)

	f.Proxy.SetThrottle()
	must(t, f.add("busy", "r", nil))
}

func TestRowsReturnedCountTowardsThrottling(t *testing.T) {
	f := newFixture(t)
	must(t, f.submit(inserts("p", 100, nil)...))
	for _, filter := range []string{"PartitionKey eq 'p'", "PartitionKey ge 'a'"} {
		f.Proxy.SetThrottle(proxy.Throttle{RowsPerSecond: 1})
		_, err := list(t, f.table, &aztables.ListEntitiesOptions{Filter: &filter})
		must(t, err)
		_, err = f.table.GetEntity(t.Context(), "p", "0", nil)
		wantError(t, err, 503, "ServerBusy")
	}
}
