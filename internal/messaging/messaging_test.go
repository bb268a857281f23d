package messaging_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue"

	"github.com/stokerhq/stoker/internal/messaging"
	"github.com/stokerhq/stoker/storage"
	"github.com/stokerhq/stoker/test/expect"
	"github.com/stokerhq/stoker/test/proxy"
)

func (f *fixture) wantQueue(t *testing.T, visible, depth int) {
	t.Helper()
	expect.Equal(t, "visible messages", len(expect.Must(f.queue.Peek(t.Context(), 100))(t)), visible)
	got, now, err := f.queue.Depth(t.Context())
	expect.NoError(t, err)
	expect.Equal(t, "depth", got, depth)
	if now.IsZero() {
		t.Error("the service's time is missing")
	}
}

func TestAMessageArrivesAsSentAndNeverExpires(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	for _, text := range []string{`{"a":"<b> & 'é' 😀"}`, "\uFEFF{}", "two\nlines", strings.Repeat("x", messaging.MaxMessageSize)} {
		expect.NoError(t, f.queue.Send(ctx, text, 0))
		f.wantQueue(t, 1, 1)
		m := f.receive(t)
		expect.Equal(t, "text", m.Text, text)
		expect.Equal(t, "deliveries", m.Deliveries, 1)
		if m.HasTTL() || m.Queued.IsZero() {
			t.Errorf("queued at %v and expires at %v", m.Queued, m.Expires)
		}
		f.wantQueue(t, 0, 1)
		expect.NoError(t, f.queue.Delete(ctx, m))
		f.wantQueue(t, 0, 0)
	}
}

func TestADelayedMessageIsHidden(t *testing.T) {
	f := setUp(t)
	expect.NoError(t, f.queue.Send(t.Context(), "soon", time.Hour))
	expect.NoError(t, f.queue.Send(t.Context(), "past the longest delay", 30*24*time.Hour))
	f.wantQueue(t, 0, 2)
}

func TestRenewKeepsTheTextAndRewriteReplacesIt(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	expect.NoError(t, f.queue.Send(ctx, "first", 0))
	m := f.receive(t)
	expect.NoError(t, f.queue.Renew(ctx, m, time.Hour))
	f.wantQueue(t, 0, 1)
	expect.NoError(t, f.queue.Renew(ctx, m, 0))
	m = f.receive(t)
	expect.Equal(t, "text after renewing", m.Text, "first")
	expect.Equal(t, "deliveries", m.Deliveries, 2)

	if f.queue.Rewrite(ctx, m, "", 0) == nil {
		t.Error("the message was rewritten to nothing")
	}
	expect.NoError(t, f.queue.Rewrite(ctx, m, "second", time.Hour))
	expect.NoError(t, f.queue.Renew(ctx, m, 0))
	expect.Equal(t, "text after rewriting", f.receive(t).Text, "second")
}

func TestTextThatAQueueWouldAlterIsRefused(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	expect.NoError(t, f.queue.Send(ctx, "kept", 0))
	m := f.receive(t)
	f.Proxy.ResetStats()
	for _, text := range []string{"a\x00b", "a\uFFFFb", "a\xffb", strings.Repeat("x", messaging.MaxMessageSize+1)} {
		if f.queue.Send(ctx, text, 0) == nil || f.queue.Rewrite(ctx, m, text, 0) == nil {
			t.Errorf("%.20q was accepted", text)
		}
	}
	expect.Equal(t, "calls", f.Proxy.Stats().Calls, 0)
}

func TestAMessageIsNeverHiddenPastItsExpiry(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	sender := expect.Must(azqueue.NewQueueClientFromConnectionString(f.Direct, "jobs", nil))(t)
	expect.Must(sender.EnqueueMessage(ctx, "text", &azqueue.EnqueueMessageOptions{TimeToLive: new(int32(600))}))(t)
	m := f.receive(t)
	if !m.HasTTL() {
		t.Errorf("a message that expires at %v has no TTL", m.Expires)
	}
	expect.NoError(t, f.queue.Renew(ctx, m, time.Hour))
	f.wantQueue(t, 0, 1)
	expect.Equal(t, "calls that Azure would refuse", len(f.Proxy.Violations()), 0)
}

func TestAMessageThatAnotherTookIsNotFound(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	expect.NoError(t, f.queue.Send(ctx, "text", 0))
	lost := f.receive(t)
	expect.NoError(t, f.queue.Renew(ctx, lost, 0))
	taken := f.receive(t)

	expect.ErrorIs(t, f.queue.Renew(ctx, lost, time.Minute), storage.ErrNotFound)
	expect.ErrorIs(t, f.queue.Rewrite(ctx, lost, "other", time.Minute), storage.ErrNotFound)
	expect.ErrorIs(t, f.queue.Delete(ctx, lost), storage.ErrNotFound)
	f.once(proxy.DeleteMessage, failWith(http.StatusBadRequest, "PopReceiptMismatch"))
	expect.ErrorIs(t, f.queue.Delete(ctx, lost), storage.ErrNotFound)

	expect.NoError(t, f.queue.Delete(ctx, taken))
	expect.ErrorIs(t, f.queue.Delete(ctx, taken), storage.ErrNotFound)
}

func TestARenewalWhoseReplyIsLostLosesTheLeaseButNotTheMessage(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	expect.NoError(t, f.queue.Send(ctx, "text", 0))
	f.once(proxy.UpdateMessage, loseReply)
	expect.ErrorIs(t, f.queue.Renew(ctx, f.receive(t), 0), storage.ErrNotFound)
	expect.Equal(t, "text", f.receive(t).Text, "text")
}

func TestTheShortestTextSurvivesARewrite(t *testing.T) {
	f, ctx := setUp(t), t.Context()
	m := expect.Must(f.queue.SendHidden(ctx, "first", time.Hour))(t)
	f.wantQueue(t, 0, 1)
	expect.NoError(t, f.queue.Rewrite(ctx, m, "x", 0))
	expect.Equal(t, "text", f.receive(t).Text, "x")
}
