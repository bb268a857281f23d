package messaging_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stokerhq/stoker/internal/messaging"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/expect"
	"github.com/stokerhq/stoker/test/proxy"
	"github.com/stokerhq/stoker/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// fixture is an account with one queue, reached through the proxy.
type fixture struct {
	*rig.Account
	queue *messaging.Queue
}

func setUp(t *testing.T) *fixture {
	t.Helper()
	r := rig.New(t)
	account := rig.Open(t, storage.Config{ConnectionString: r.ConnectionString(), RetryBudget: rig.Patience})
	expect.Must(account.Create(t.Context(), storage.Queues("jobs")))(t)
	return &fixture{Account: r, queue: messaging.Open(account, "jobs")}
}

func (f *fixture) receive(t *testing.T) *messaging.Message {
	t.Helper()
	messages := expect.Must(f.queue.Receive(t.Context(), 100, time.Minute))(t)
	if len(messages) != 1 {
		t.Fatalf("received %d messages, want 1", len(messages))
	}
	return messages[0]
}

func (f *fixture) once(op proxy.Operation, hook proxy.Hook) {
	var used atomic.Bool
	f.Proxy.Intercept(func(c *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
		if c.Operation != op || used.Swap(true) {
			return forward()
		}
		return hook(c, forward)
	})
}

func loseReply(_ *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
	forward()
	return nil
}

func failWith(status int, code string) proxy.Hook {
	return func(c *proxy.Call, _ func() *proxy.Reply) *proxy.Reply { return c.Fail(status, code) }
}
