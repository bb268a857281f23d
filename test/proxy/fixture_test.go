package proxy_test

import (
	"encoding/json"
	"errors"
	"maps"
	"strconv"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/data/aztables"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue"
	"github.com/google/go-cmp/cmp"

	"github.com/stokerhq/stoker/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

type props = map[string]any

// fixture is an account with the table Things.
type fixture struct {
	*rig.Account
	t      *testing.T
	table  *aztables.Client // through the proxy
	direct *aztables.Client
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	a := rig.New(t)
	f := &fixture{Account: a, t: t, table: tableClient(t, a.ConnectionString()), direct: tableClient(t, a.Direct)}
	_, err := f.direct.CreateTable(t.Context(), nil)
	must(t, err)
	return f
}

func noRetries() azcore.ClientOptions {
	return azcore.ClientOptions{Retry: policy.RetryOptions{MaxRetries: -1}}
}

func tableClient(t *testing.T, connection string) *aztables.Client {
	t.Helper()
	service, err := aztables.NewServiceClientFromConnectionString(connection, &aztables.ClientOptions{ClientOptions: noRetries()})
	must(t, err)
	return service.NewClient("Things")
}

func (f *fixture) queue() *azqueue.QueueClient {
	f.t.Helper()
	q, err := azqueue.NewQueueClientFromConnectionString(f.ConnectionString(), "jobs", &azqueue.ClientOptions{ClientOptions: noRetries()})
	must(f.t, err)
	_, err = q.Create(f.t.Context(), nil)
	must(f.t, err)
	return q
}

func entity(partition, key string, p props) []byte {
	all := props{"PartitionKey": partition, "RowKey": key}
	maps.Copy(all, p)
	body, err := json.Marshal(all)
	if err != nil {
		panic(err)
	}
	return body
}

func insert(partition, key string, p props) aztables.TransactionAction {
	return aztables.TransactionAction{ActionType: aztables.TransactionTypeAdd, Entity: entity(partition, key, p)}
}

// inserts makes rows "0" to n-1.
func inserts(partition string, n int, p props) []aztables.TransactionAction {
	actions := make([]aztables.TransactionAction, n)
	for i := range actions {
		actions[i] = insert(partition, strconv.Itoa(i), p)
	}
	return actions
}

func (f *fixture) add(partition, key string, p props) error {
	_, err := f.table.AddEntity(f.t.Context(), entity(partition, key, p), nil)
	return err
}

func (f *fixture) submit(actions ...aztables.TransactionAction) error {
	_, err := f.table.SubmitTransaction(f.t.Context(), actions, nil)
	return err
}

// list returns "partition/key" for each row that the query finds.
func list(t *testing.T, table *aztables.Client, opts *aztables.ListEntitiesOptions) ([]string, error) {
	t.Helper()
	var keys []string
	for pager := table.NewListEntitiesPager(opts); pager.More(); {
		page, err := pager.NextPage(t.Context())
		if err != nil {
			return nil, err
		}
		for _, body := range page.Entities {
			var row struct{ PartitionKey, RowKey string }
			must(t, json.Unmarshal(body, &row))
			keys = append(keys, row.PartitionKey+"/"+row.RowKey)
		}
	}
	return keys, nil
}

func (f *fixture) stored() []string {
	f.t.Helper()
	keys, err := list(f.t, f.direct, nil)
	must(f.t, err)
	return keys
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func wantError(t *testing.T, err error, status int, code string) {
	t.Helper()
	re, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok || re.StatusCode != status || re.ErrorCode != code {
		t.Fatalf("got %v, want %d %s", err, status, code)
	}
}

func wantDropped(t *testing.T, err error) {
	t.Helper()
	if _, answered := errors.AsType[*azcore.ResponseError](err); err == nil || answered {
		t.Fatalf("got %v, want a dropped connection", err)
	}
}
