//go:build deploy

package deploy

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue"

	"github.com/stokerhq/stoker/jobs"
	"github.com/stokerhq/stoker/test/proxy"
	"github.com/stokerhq/stoker/test/rig"
)

// stalled is a queue that the worker can measure but receives nothing from.
const stalled = "stalled"

// busyWorker is the real binary, with something for every metric to show.
type busyWorker struct {
	t       *testing.T
	account *rig.Account
	address string
	rounds  int
}

func startBusyWorker(t *testing.T) *busyWorker {
	t.Helper()
	w := &busyWorker{t: t, account: rig.New(t)}
	w.account.Proxy.Intercept(func(c *proxy.Call, forward func() *proxy.Reply) *proxy.Reply {
		if c.Operation == proxy.GetMessages && c.Resource == stalled {
			return &proxy.Reply{Status: http.StatusOK, Body: []byte("<QueueMessagesList/>")}
		}
		return forward()
	})
	w.address = awaitReady(t, w.account.Start("run", "--listen", anyPort, "--queue", jobs.DefaultQueue, "--queue", stalled), "/readyz")
	w.account.Proxy.SetFaults(proxy.Faults{ServerBusy: 0.1, LostReply: 0.05})
	w.stoker("", "pause", "--tenant", "paused")

	// Unlike ours, the SDK's messages expire.
	queue, err := azqueue.NewQueueClientFromConnectionString(w.account.Direct, stalled, nil)
	check(t, err)
	_, err = queue.EnqueueMessage(t.Context(), `{"type":"oc.reclaim"}`, nil)
	check(t, err)
	return w
}

// feed sends jobs that are applied, one that waits and one that dies.
func (w *busyWorker) feed() {
	w.t.Helper()
	w.rounds++
	var lines strings.Builder
	for i, tenant := range []string{"north", "north", "north", "south", "paused"} {
		fmt.Fprintf(&lines, `{"type":"content.save","data":{"tenant":%q,"type":"Page","id":"p%d","fields":{"round":%d}}}`+"\n", tenant, i, w.rounds)
	}
	w.stoker(lines.String()+`{"type":"no.handler"}`, "enqueue", "--allow-type", "no.handler")
}

// stoker runs a command that meets no faults.
func (w *busyWorker) stoker(stdin string, args ...string) {
	w.t.Helper()
	succeed(w.t, w.account.Command(append(args, "--connection-string", w.account.Direct)...).WithStdin(stdin))
}
