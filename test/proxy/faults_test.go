package proxy_test

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/data/aztables"

	"github.com/stokerhq/stoker/test/proxy"
)

func TestAFailedWriteTakesEffectOnlyIfItsFaultSaysSo(t *testing.T) {
	f := newFixture(t)
	fail := func(key string, faults proxy.Faults) error {
		f.Proxy.SetFaults(faults)
		return f.submit(insert("p", key, nil))
	}
	wantError(t, fail("429", proxy.Faults{TooManyRequests: 1}), 429, "TooManyRequests")
	wantError(t, fail("503", proxy.Faults{ServerBusy: 1}), 503, "ServerBusy")
	wantError(t, fail("before", proxy.Faults{TimeoutBefore: 1}), 500, "OperationTimedOut")
	wantError(t, fail("after", proxy.Faults{TimeoutAfter: 1}), 500, "OperationTimedOut")
	wantDropped(t, fail("lost", proxy.Faults{LostReply: 1}))
	inner := innerError(t, fail("inner", proxy.Faults{TransactionError: 1}))
	if !regexp.MustCompile(`(?s)HTTP/1.1 50[03] .*"value":"0:`).MatchString(inner) {
		t.Errorf("got %s, want operation 0 to fail with 500 or 503", inner)
	}
	must(t, fail("delayed", proxy.Faults{Delay: 1}))
	must(t, fail("spared", proxy.Faults{ServerBusy: 1, Only: func(c *proxy.Call) bool { return c.Service == proxy.Queue }}))
	must(t, fail("off", proxy.Faults{}))

	equal(t, "rows", f.stored(), []string{"p/after", "p/delayed", "p/lost", "p/off", "p/spared"})
	equal(t, "faults", f.Proxy.Stats().Faults, map[proxy.Fault]int{
		proxy.TooManyRequests: 1, proxy.ServerBusy: 1, proxy.TimeoutBefore: 1, proxy.TimeoutAfter: 1,
		proxy.LostReply: 1, proxy.TransactionError: 1, proxy.Delay: 1,
	})
}

func TestAShortReplyIsEmptyOrCutAndFollowsACommit(t *testing.T) {
	f := newFixture(t)
	f.Proxy.SetFaults(proxy.Faults{ShortReply: 1})
	const n = 12
	empty := 0
	for i := range n {
		reply := f.batch(`POST Things {"PartitionKey":"p","RowKey":"` + strconv.Itoa(i) + `"}`)
		if reply.Status != 202 || strings.HasSuffix(string(reply.Body), "_1--\r\n") {
			t.Errorf("got %d %q, want an incomplete 202", reply.Status, reply.Body)
		}
		if len(reply.Body) == 0 {
			empty++
		}
	}
	if empty == 0 || empty == n {
		t.Errorf("%d of %d replies were empty, want some of both kinds", empty, n)
	}
	equal(t, "rows stored", len(f.stored()), n)
}

func TestEmptyPagesAndHalfContinuationsLoseAndRepeatNoRow(t *testing.T) {
	f := newFixture(t)
	for partition, rows := range map[string]int{"a": 4, "b": 3, "é": 3, "ü": 3} {
		must(t, f.submit(inserts(partition, rows, nil)...))
	}
	for seed := range uint64(4) {
		f.Proxy.SetFaults(proxy.Faults{Seed: seed, EmptyPage: 0.5, HalfContinuation: 0.5})
		got, err := list(t, f.table, &aztables.ListEntitiesOptions{Top: new(int32(2))})
		must(t, err)
		equal(t, "rows", got, f.stored())
	}
	faults := f.Proxy.Stats().Faults
	equal(t, "half continuations, at two of the six page ends of each query", faults[proxy.HalfContinuation], 4*2)
	if faults[proxy.EmptyPage] == 0 {
		t.Error("no page was empty")
	}
}

func TestAnEmptyFirstPageContinuesFromTheFirstRow(t *testing.T) {
	f := newFixture(t)
	must(t, f.submit(inserts("p", 2, nil)...))
	f.Proxy.SetFaults(proxy.Faults{EmptyPage: 1})
	page, err := f.table.NewListEntitiesPager(nil).NextPage(t.Context())
	must(t, err)
	if len(page.Entities) != 0 || page.NextPartitionKey == nil {
		t.Fatalf("got %d rows and the continuation %v", len(page.Entities), page.NextPartitionKey)
	}
	f.Proxy.SetFaults(proxy.Faults{})
	got, err := list(t, f.table, &aztables.ListEntitiesOptions{NextPartitionKey: page.NextPartitionKey})
	must(t, err)
	equal(t, "rows", got, []string{"p/0", "p/1"})
}
