package storage_test

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stokerhq/stoker/internal/blobstore"
	"github.com/stokerhq/stoker/internal/messaging"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/expect"
	"github.com/stokerhq/stoker/test/proxy"
	"github.com/stokerhq/stoker/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const tableName = "Items"

func schema() storage.Schema {
	return slices.Concat(storage.Tables(tableName), storage.Queues("jobs"), storage.Containers("files"))
}

// fixture is an account that holds [schema], reached through the proxy.
type fixture struct {
	*rig.Account
	account   *storage.Account
	table     *storage.Table
	partition *storage.Partition
	queue     *messaging.Queue
	files     *blobstore.Container
}

func setUp(t *testing.T, options ...func(*storage.Config)) *fixture {
	t.Helper()
	t.Parallel()
	f := &fixture{Account: rig.New(t)}
	expect.Must(rig.Open(t, storage.Config{ConnectionString: f.Direct}).Create(t.Context(), schema()))(t)
	cfg := storage.Config{ConnectionString: f.ConnectionString(), RetryBudget: rig.Patience}
	for _, option := range options {
		option(&cfg)
	}
	f.account = rig.Open(t, cfg)
	f.table, f.queue, f.files = f.account.Table(tableName), messaging.Open(f.account, "jobs"), blobstore.Open(f.account, "files")
	f.partition = f.table.Partition("p")
	return f
}

func impatient(cfg *storage.Config) { cfg.RetryBudget = 50 * time.Millisecond }

// direct is the fixture's partition as another program sees it, past the proxy.
func (f *fixture) direct(t *testing.T) *storage.Partition {
	t.Helper()
	return rig.Open(t, storage.Config{ConnectionString: f.Direct}).Table(tableName).Partition("p")
}

// once gives the next call of one operation to hook.
func (f *fixture) once(op proxy.Operation, hook proxy.Hook) {
	var used atomic.Bool
	f.Proxy.Intercept(func(c *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
		if c.Operation != op || used.Swap(true) {
			return forward()
		}
		return hook(c, forward)
	})
}

func (f *fixture) calls(op proxy.Operation) int { return f.Proxy.Stats().ByOperation[op] }

// counts returns the property n of every row in the table, by RowKey.
func (f *fixture) counts(t *testing.T) map[string]int64 {
	t.Helper()
	counts := map[string]int64{}
	table := rig.Open(t, storage.Config{ConnectionString: f.Direct}).Table(tableName)
	for _, row := range collect(t, table.Scan(t.Context(), storage.Query{})) {
		counts[row.Key] = row.Props.Int("n")
	}
	return counts
}

func loseReply(_ *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
	forward()
	return nil
}

func failWith(status int, code string) proxy.Hook {
	return func(c *proxy.Call, _ func() *proxy.Reply) *proxy.Reply { return c.Fail(status, code) }
}

func count(n int64) storage.Props { return storage.Props{"n": storage.Int(n)} }

func all(keys []string, n int64) map[string]int64 {
	counts := map[string]int64{}
	for _, key := range keys {
		counts[key] = n
	}
	return counts
}

func numbered(n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprintf("k%05d", i)
	}
	return keys
}

func inserts(keys ...string) []storage.Write {
	writes := make([]storage.Write, len(keys))
	for i, key := range keys {
		writes[i] = storage.Insert(key, count(0))
	}
	return writes
}

func fill(t *testing.T, p *storage.Partition, keys ...string) {
	t.Helper()
	for chunk := range slices.Chunk(keys, storage.MaxTransactionRows) {
		expect.Must(p.Commit(t.Context(), inserts(chunk...)...))(t)
	}
}

func keysOf(rows []*storage.Row) []string {
	var keys []string
	for _, row := range rows {
		keys = append(keys, row.Key)
	}
	return keys
}

func collect[T any](t *testing.T, items iter.Seq2[T, error]) []T {
	t.Helper()
	var list []T
	for item, err := range items {
		expect.NoError(t, err)
		list = append(list, item)
	}
	return list
}

func errorOf[T any](_ T, err error) error { return err }

func wantText(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one that says %q", err, want)
	}
}

func (f *fixture) receive(t *testing.T) *messaging.Message {
	t.Helper()
	messages := expect.Must(f.queue.Receive(t.Context(), 100, time.Minute))(t)
	if len(messages) != 1 {
		t.Fatalf("received %d messages, want 1", len(messages))
	}
	return messages[0]
}
