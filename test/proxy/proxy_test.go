package proxy_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/data/aztables"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/stokerhq/stoker/test/proxy"
	"github.com/stokerhq/stoker/test/rig"
)

// record returns a function that lists the calls seen so far.
func record(p *proxy.Proxy) func() []string {
	var mu sync.Mutex
	var calls []string
	p.Intercept(func(c *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
		mu.Lock()
		calls = append(calls, c.String())
		mu.Unlock()
		return forward()
	})
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return calls
	}
}

func TestTableCallsAreForwardedNamedAndCounted(t *testing.T) {
	f := newFixture(t)
	ctx, calls := t.Context(), record(f.Proxy)
	const key = "o'b (é) 100%"

	must(t, f.add("p", key, props{"a": 1}))
	_, err := f.table.GetEntity(ctx, "p", key, nil)
	must(t, err)
	must(t, f.submit(inserts("p", 4, nil)...))
	if f.submit(inserts("p", 2, nil)...) == nil {
		t.Error("rows were inserted twice")
	}
	must(t, f.submit(
		aztables.TransactionAction{ActionType: aztables.TransactionTypeUpdateMerge, Entity: entity("p", "0", props{"a": 1})},
		aztables.TransactionAction{ActionType: aztables.TransactionTypeInsertReplace, Entity: entity("p", "é x", nil)},
		aztables.TransactionAction{ActionType: aztables.TransactionTypeDelete, Entity: entity("p", "1", nil)},
	))
	_, err = f.table.UpsertEntity(ctx, entity("p", "2", props{"a": 1}), nil)
	must(t, err)
	_, err = f.table.DeleteEntity(ctx, "p", "3", nil)
	must(t, err)
	found, err := list(t, f.table, &aztables.ListEntitiesOptions{Filter: new("PartitionKey eq 'p' and (RowKey eq '0' or RowKey eq '2')")})
	must(t, err)
	equal(t, "rows found", found, []string{"p/0", "p/2"})
	_, err = f.table.Delete(ctx, nil)
	must(t, err)
	_, err = f.table.CreateTable(ctx, nil)
	must(t, err)

	equal(t, "calls", calls(), []string{
		"InsertEntity Things p " + key, "GetEntity Things p " + key,
		"Transaction Things p 0 1 2 …", "Transaction Things p 0 1", "Transaction Things p 0 é x 1",
		"MergeEntity Things p 2", "DeleteEntity Things p 3", "QueryEntities Things p 0 2",
		"DeleteTable Things", "CreateTable Things",
	})
	s := f.Proxy.Stats()
	equal(t, "calls in all, to tables, transactions", []int{s.Calls, s.ByService[proxy.Table], s.ByOperation[proxy.Transaction]}, []int{10, 10, 3})
	equal(t, "rows read, written, touched", []int{s.RowsRead["Things"], s.RowsWritten["Things"], s.RowsTouched["Things"]}, []int{3, 10, 15})

	f.Proxy.ResetStats()
	equal(t, "calls after a reset", f.Proxy.Stats().Calls, 0)
}

func TestQueueCallsAreForwardedAndNamed(t *testing.T) {
	f := newFixture(t)
	ctx, calls := t.Context(), record(f.Proxy)
	q := f.queue()
	_, err := q.EnqueueMessage(ctx, "<hello>", nil)
	must(t, err)
	_, err = q.PeekMessage(ctx, nil)
	must(t, err)
	got, err := q.DequeueMessage(ctx, nil)
	must(t, err)
	m := got.Messages[0]
	equal(t, "text", *m.MessageText, "<hello>")
	updated, err := q.UpdateMessage(ctx, *m.MessageID, *m.PopReceipt, "again", nil)
	must(t, err)
	_, err = q.DeleteMessage(ctx, *m.MessageID, *updated.PopReceipt, nil)
	must(t, err)
	_, err = q.GetProperties(ctx, nil)
	must(t, err)

	equal(t, "calls", calls(), []string{
		"CreateQueue jobs", "PutMessage jobs", "PeekMessages jobs", "GetMessages jobs",
		"UpdateMessage jobs " + *m.MessageID, "DeleteMessage jobs " + *m.MessageID, "GetQueueMetadata jobs",
	})
}

// azuriteVersion asks for an API version that Azurite accepts.
type azuriteVersion struct{}

func (azuriteVersion) Do(req *policy.Request) (*http.Response, error) {
	req.Raw().Header["x-ms-version"] = []string{"2025-11-05"} // the SDK's own spelling, which this must replace
	return req.Next()
}

func TestBlobCallsAreForwardedNamedAndCounted(t *testing.T) {
	a := rig.New(t)
	ctx, calls := t.Context(), record(a.Proxy)
	opts := noRetries()
	opts.PerCallPolicies = []policy.Policy{azuriteVersion{}}
	client, err := azblob.NewClientFromConnectionString(a.ConnectionString(), &azblob.ClientOptions{ClientOptions: opts})
	must(t, err)
	const name = "t/a b+é'(1)%#?.png"
	media := client.ServiceClient().NewContainerClient("media")
	blob := media.NewBlobClient(name)

	_, err = media.Create(ctx, nil)
	must(t, err)
	_, err = client.UploadBuffer(ctx, "media", name, []byte("0123456789"), nil)
	must(t, err)
	_, err = blob.SetMetadata(ctx, map[string]*string{"owner": new("me")}, nil)
	must(t, err)
	properties, err := blob.GetProperties(ctx, nil)
	must(t, err)
	equal(t, "size", *properties.ContentLength, 10)
	part, err := blob.DownloadStream(ctx, &azblob.DownloadStreamOptions{Range: azblob.HTTPRange{Offset: 2, Count: 3}})
	must(t, err)
	text, err := io.ReadAll(part.Body)
	must(t, err)
	must(t, part.Body.Close())
	equal(t, "range", string(text), "234")
	page, err := media.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{Include: container.ListBlobsInclude{Metadata: true}}).NextPage(ctx)
	must(t, err)
	equal(t, "metadata", page.Segment.BlobItems[0].Metadata, map[string]*string{"owner": new("me")})
	_, err = media.NewBlobClient("copy").StartCopyFromURL(ctx, blob.URL(), nil)
	must(t, err)
	_, err = blob.Delete(ctx, nil)
	must(t, err)
	a.Proxy.SetFaults(proxy.Faults{ServerBusy: 1})
	_, err = blob.GetProperties(ctx, nil)
	wantError(t, err, 503, "ServerBusy")

	on := func(op proxy.Operation) string { return fmt.Sprintf("%s media %s", op, name) }
	equal(t, "calls", calls(), []string{
		"CreateContainer media", on(proxy.PutBlob), on(proxy.SetBlobMetadata), on(proxy.GetBlobProperties), on(proxy.GetBlob),
		"ListBlobs media", "CopyBlob media copy", on(proxy.DeleteBlob), on(proxy.GetBlobProperties),
	})
	equal(t, "bytes read", a.Proxy.Stats().BlobBytesRead, 3)
}

func TestAWrongKeyIsStillRefused(t *testing.T) {
	f := newFixture(t)
	wrong := tableClient(t, strings.Replace(f.ConnectionString(), "AccountKey=E", "AccountKey=A", 1))
	_, err := wrong.AddEntity(t.Context(), entity("p", "r", nil), nil)
	wantError(t, err, 403, "AuthorizationFailure")
}

func TestNothingPassesDuringAnOutage(t *testing.T) {
	f := newFixture(t)
	f.Proxy.SetOutage(proxy.Unreachable)
	wantDropped(t, f.add("p", "1", nil))
	f.Proxy.SetOutage(proxy.Forbidden)
	wantError(t, f.add("p", "2", nil), 403, "AuthenticationFailed")
	f.Proxy.SetOutage(proxy.NoOutage)
	must(t, f.add("p", "3", nil))
	equal(t, "rows", f.stored(), []string{"p/3"})
}

func TestLatencyIsAddedToACall(t *testing.T) {
	f := newFixture(t)
	const latency = 300 * time.Millisecond
	f.Proxy.SetLatency(latency)
	start := time.Now()
	must(t, f.add("p", "r", nil))
	if took := time.Since(start); took < latency {
		t.Errorf("the call took %v, want at least %v", took, latency)
	}
}

func TestConnectionsAreCounted(t *testing.T) {
	f := newFixture(t)
	f.Proxy.Intercept(func(*proxy.Call, func() *proxy.Reply) *proxy.Reply { return nil })
	wantDropped(t, f.add("p", "r", nil))
	rig.Eventually(t, "the connection to close", func() bool { return f.Proxy.Stats().OpenConnections == 0 })
	equal(t, "peak", f.Proxy.Stats().PeakConnections, 1)
}
