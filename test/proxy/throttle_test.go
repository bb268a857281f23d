package proxy_test

import (
	"fmt"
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

func TestRowsScannedCountAsAzureWouldScanThem(t *testing.T) {
	f := newFixture(t)
	for i := range 11 { // more than a page
		must(t, f.submit(inserts(fmt.Sprintf("p%02d", i), 100, props{"n": i})...))
	}
	f.Proxy.SetThrottle(proxy.Throttle{RowsPerSecond: 1e9})
	for _, c := range []struct {
		filter         string
		pageSize       int32
		found, scanned int
	}{
		{"PartitionKey eq 'p00' and RowKey ge '90'", 1000, 10, 10},
		{"PartitionKey eq 'p00' and RowKey ge '90' and n eq 1", 1000, 0, 10},
		{"PartitionKey eq 'p00' and (RowKey eq '1' or RowKey eq '2')", 1000, 2, 100},
		{"PartitionKey ge 'p09' and RowKey eq '1'", 1000, 2, 200},
		{"n eq 10", 1000, 100, 1100},
		{"n eq 3", 30, 100, 1100},
	} {
		f.Proxy.ResetStats()
		found, err := list(t, f.table, &aztables.ListEntitiesOptions{Filter: &c.filter, Top: &c.pageSize})
		must(t, err)
		equal(t, c.filter, []int{len(found), f.Proxy.Stats().RowsTouched["Things"]}, []int{c.found, c.scanned})
	}

	f.Proxy.SetThrottle(proxy.Throttle{RowsPerSecond: 1})
	_, err := list(t, f.table, &aztables.ListEntitiesOptions{Filter: new("n eq 99")})
	must(t, err)
	wantError(t, f.add("p05", "r", nil), 503, "ServerBusy")
}
