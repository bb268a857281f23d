package storage_test

// Each test here shows a fault of aztables that package storage works around.
// When one fails, the SDK has been fixed, and the code that it names can go.

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/data/aztables"

	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/expect"
	"github.com/stokerhq/stoker/test/proxy"
)

// sdk returns aztables' own client for the fixture's table.
func (f *fixture) sdk(t *testing.T) *aztables.Client {
	t.Helper()
	return expect.Must(aztables.NewServiceClientFromConnectionString(f.ConnectionString(), nil))(t).NewClient(tableName)
}

func upsertAction(key string) aztables.TransactionAction {
	return aztables.TransactionAction{
		ActionType: aztables.TransactionTypeInsertReplace,
		Entity:     []byte(`{"PartitionKey":"p","RowKey":"` + key + `"}`),
	}
}

func stillFaulty(t *testing.T, faulty bool, workaround string) {
	t.Helper()
	if !faulty {
		t.Errorf("aztables no longer has this fault; see whether %s can go", workaround)
	}
}

// Azure sends a whole Double as 2.0, with no annotation, and returns half a
// surrogate pair as it was stored. A row that was read through aztables and
// written back would hold an Int32 and U+FFFD.
func TestAztablesChangesTheValuesThatItReads(t *testing.T) {
	const entity = `{"PartitionKey":"p","RowKey":"a","whole":2.0,"half":"\ud800"}`
	f, ctx := setUp(t), t.Context()
	f.Proxy.Intercept(func(c *proxy.Call, _ func() *proxy.Reply) *proxy.Reply {
		body := entity
		if c.Operation == proxy.QueryEntities {
			body = `{"value":[` + entity + `]}`
		}
		return &proxy.Reply{Status: http.StatusOK, Body: []byte(body)}
	})
	byKey := expect.Must(f.sdk(t).GetEntity(ctx, "p", "a", nil))(t).Value
	byQuery := expect.Must(f.sdk(t).NewListEntitiesPager(nil).NextPage(ctx))(t).Entities[0]
	for _, got := range []string{string(byKey), string(byQuery)} {
		stillFaulty(t, !strings.Contains(got, `2.0`) && !strings.Contains(got, `\ud800`), "rawBody.read for gets and queries")
	}

	want := storage.Props{"whole": {Type: storage.TypeDouble, JSON: "2"}, "half": {Type: storage.TypeString, JSON: `"\ud800"`}}
	expect.Equal(t, "our get", expect.Must(f.partition.Get(ctx, "a"))(t).Props, want)
	expect.Equal(t, "our query", expect.Must(f.table.First(ctx, storage.Query{}))(t).Props, want)
}

// JavaScript makes half a surrogate pair when it cuts a string inside an emoji.
func TestAztablesChangesTheValuesThatItWrites(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	expect.Must(f.sdk(t).AddEntity(ctx, []byte(`{"PartitionKey":"p","RowKey":"theirs","half":"\ud800"}`), nil))(t)
	half := storage.Value{Type: storage.TypeString, JSON: `"\ud800"`}
	expect.Must(f.partition.Commit(ctx, storage.Insert("ours", storage.Props{"half": half})))(t)

	stillFaulty(t, expect.Must(f.partition.Get(ctx, "theirs"))(t).Props["half"] != half, "rawBody.request for single writes")
	expect.Equal(t, "our value", expect.Must(f.partition.Get(ctx, "ours"))(t).Props["half"], half)
}

func TestAztablesRefusesAnEmptyPartitionKey(t *testing.T) {
	f := setUp(t)
	fill(t, f.table.Partition(""), "a")
	_, err := f.sdk(t).GetEntity(t.Context(), "", "a", nil)
	stillFaulty(t, err != nil, "Partition.getByQuery")
}

func TestAztablesWritesToTheWrongRowInATransaction(t *testing.T) {
	f := setUp(t)
	var addressed []string
	f.once(proxy.Transaction, func(c *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
		addressed = c.RowKeys
		return forward()
	})
	expect.Must(f.sdk(t).SubmitTransaction(t.Context(), []aztables.TransactionAction{upsertAction("o''b")}, nil))(t)
	stillFaulty(t, addressed[0] == "o'b", "encodeTransaction")
}

func TestAztablesHidesWhyATransactionFailed(t *testing.T) {
	f := setUp(t)
	f.once(proxy.Transaction, func(c *proxy.Call, _ func() *proxy.Reply) *proxy.Reply {
		return c.FailOperation(0, http.StatusServiceUnavailable, "ServerBusy")
	})
	_, err := f.sdk(t).SubmitTransaction(t.Context(), []aztables.TransactionAction{upsertAction("a")}, nil)
	refusal, ok := errors.AsType[*azcore.ResponseError](err)
	stillFaulty(t, ok && refusal.StatusCode == http.StatusAccepted && refusal.ErrorCode == "", "parseTransactionReply")
}

func TestAztablesTakesAFailedTransactionWhoseReplyIsCutForASuccess(t *testing.T) {
	f := setUp(t)
	f.once(proxy.Transaction, func(c *proxy.Call, _ func() *proxy.Reply) *proxy.Reply {
		reply := c.FailOperation(0, http.StatusConflict, "EntityAlreadyExists")
		before, _, _ := strings.Cut(string(reply.Body), "odata.error")
		reply.Body = []byte(before)
		return reply
	})
	_, err := f.sdk(t).SubmitTransaction(t.Context(), []aztables.TransactionAction{upsertAction("a")}, nil)
	stillFaulty(t, err == nil, "parseTransactionReply")
}

func TestAztablesIgnoresThePermissionToSendATokenOverHTTP(t *testing.T) {
	f := setUp(t)
	options := &aztables.ClientOptions{ClientOptions: azcore.ClientOptions{InsecureAllowCredentialWithHTTP: true}}
	client := expect.Must(aztables.NewServiceClient(f.Proxy.Table, fakeCredential{}, options))(t).NewClient(tableName)
	_, err := client.GetEntity(t.Context(), "p", "a", nil)
	stillFaulty(t, err != nil && f.Proxy.Stats().Calls == 0, "the bearer policy in connectWithToken")
}
