// Package messaging sends and receives the messages of a storage queue.
package messaging

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue"

	"github.com/stokerhq/stoker/internal/ptr"
	"github.com/stokerhq/stoker/storage"
)

// The limits of a queue.
const (
	// MaxMessageSize is the longest text of a message, as sent.
	MaxMessageSize = 64 << 10

	// MaxReceive is the most messages that one call returns.
	MaxReceive = 32
)

// Queue is one queue of an account.
type Queue struct {
	storage.Resource
	account *storage.Account
}

// Open returns the named queue, which need not exist yet.
func Open(account *storage.Account, name string) *Queue {
	return &Queue{Resource: storage.Resource{Kind: storage.QueueKind, Name: name}, account: account}
}

// Message is a message in a queue. Each [Queue.Renew] replaces the receipt
// inside it, so only one goroutine at a time may use it.
type Message struct {
	ID         string
	Text       string
	Queued     time.Time // in whole seconds
	Expires    time.Time
	Deliveries int

	receipt string
}

// HasTTL reports whether the service will delete m when its time is up.
func (m *Message) HasTTL() bool { return m.Expires.Year() < 9999 }

// Send adds a message that never expires, and becomes visible after delay. If
// a reply is lost, the message may be added twice. Azurite can break a
// character beyond ASCII in a long message, so prefer base64.
func (q *Queue) Send(ctx context.Context, text string, delay time.Duration) error {
	_, err := q.SendHidden(ctx, text, delay)
	return err
}

// SendHidden is [Queue.Send] that returns the message. While it is hidden, the
// caller may renew or delete it as if it had been received.
func (q *Queue) SendHidden(ctx context.Context, text string, hide time.Duration) (*Message, error) {
	if err := checkText(text); err != nil {
		return nil, err
	}
	opts := &azqueue.EnqueueMessageOptions{TimeToLive: new(int32(-1)), VisibilityTimeout: seconds(hide)}
	var sent *Message
	err := q.account.CallQueue(ctx, q.Name, "queue.send", func(ctx context.Context, client *azqueue.QueueClient) error {
		resp, err := client.EnqueueMessage(ctx, text, opts)
		if err != nil {
			return err
		}
		if len(resp.Messages) != 1 {
			return errors.New("the reply names no message")
		}
		m := resp.Messages[0]
		sent = &Message{
			ID: ptr.Value(m.MessageID), Text: text, receipt: ptr.Value(m.PopReceipt),
			Queued: ptr.Value(m.InsertionTime), Expires: ptr.Value(m.ExpirationTime),
		}
		return nil
	})
	return sent, err
}

// Receive takes up to n messages and hides them from others for the lease.
func (q *Queue) Receive(ctx context.Context, n int, lease time.Duration) ([]*Message, error) {
	opts := &azqueue.DequeueMessagesOptions{NumberOfMessages: new(int32(min(n, MaxReceive))), VisibilityTimeout: seconds(lease)} //nolint:gosec // at most 32
	var messages []*Message
	err := q.account.CallQueue(ctx, q.Name, "queue.receive", func(ctx context.Context, client *azqueue.QueueClient) error {
		resp, err := client.DequeueMessages(ctx, opts)
		messages = make([]*Message, len(resp.Messages))
		for i, m := range resp.Messages {
			messages[i] = &Message{
				ID: ptr.Value(m.MessageID), Text: ptr.Value(m.MessageText), receipt: ptr.Value(m.PopReceipt),
				Queued: ptr.Value(m.InsertionTime), Expires: ptr.Value(m.ExpirationTime), Deliveries: int(ptr.Value(m.DequeueCount)),
			}
		}
		return err
	})
	return messages, err
}

// Peek returns up to n visible messages from the front, and takes none.
func (q *Queue) Peek(ctx context.Context, n int) ([]*Message, error) {
	opts := &azqueue.PeekMessagesOptions{NumberOfMessages: new(int32(min(n, MaxReceive)))} //nolint:gosec // at most 32
	var messages []*Message
	err := q.account.CallQueue(ctx, q.Name, "queue.peek", func(ctx context.Context, client *azqueue.QueueClient) error {
		resp, err := client.PeekMessages(ctx, opts)
		messages = make([]*Message, len(resp.Messages))
		for i, m := range resp.Messages {
			messages[i] = &Message{
				ID: ptr.Value(m.MessageID), Text: ptr.Value(m.MessageText),
				Queued: ptr.Value(m.InsertionTime), Expires: ptr.Value(m.ExpirationTime), Deliveries: int(ptr.Value(m.DequeueCount)),
			}
		}
		return err
	})
	return messages, err
}

// Renew hides m for the given time from now; zero gives it back at once. It
// fails with [storage.ErrNotFound] if the message is no longer the caller's, which a
// lost reply also brings about: the new receipt was in it.
func (q *Queue) Renew(ctx context.Context, m *Message, hide time.Duration) error {
	return q.update(ctx, "queue.renew", m, "", hide)
}

// Rewrite is [Queue.Renew] that also replaces the message's text.
func (q *Queue) Rewrite(ctx context.Context, m *Message, text string, hide time.Duration) error {
	if text == "" {
		return errors.New("a message cannot be rewritten to nothing")
	}
	if err := checkText(text); err != nil {
		return err
	}
	return q.update(ctx, "queue.rewrite", m, text, hide)
}

// checkText refuses what XML cannot carry, which azqueue would turn into U+FFFD.
func checkText(text string) error {
	if len(text) > MaxMessageSize {
		return fmt.Errorf("the message is %d bytes long; a queue takes %d", len(text), MaxMessageSize)
	}
	notXML := func(r rune) bool { return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF }
	if !utf8.ValidString(text) || strings.ContainsFunc(text, notXML) {
		return errors.New("the message holds a character that a queue cannot carry; send it as base64")
	}
	return nil
}

func (q *Queue) update(ctx context.Context, op string, m *Message, text string, hide time.Duration) error {
	return q.account.CallQueue(ctx, q.Name, op, func(ctx context.Context, client *azqueue.QueueClient) error {
		if m.HasTTL() { // the service refuses to hide a message past its expiry
			hide = min(hide, time.Until(m.Expires)-2*time.Second)
		}
		resp, err := client.UpdateMessage(ctx, m.ID, m.receipt, text, &azqueue.UpdateMessageOptions{VisibilityTimeout: seconds(hide)})
		if err == nil {
			m.receipt = ptr.Value(resp.PopReceipt)
		}
		return err
	})
}

// Delete removes m. It fails with [storage.ErrNotFound] if the message is gone or no
// longer the caller's.
func (q *Queue) Delete(ctx context.Context, m *Message) error {
	return q.account.CallQueue(ctx, q.Name, "queue.delete", func(ctx context.Context, client *azqueue.QueueClient) error {
		_, err := client.DeleteMessage(ctx, m.ID, m.receipt, nil)
		return err
	})
}

// Depth returns about how many messages the queue holds, hidden ones too, and
// the time by the service's clock.
func (q *Queue) Depth(ctx context.Context) (depth int, now time.Time, err error) {
	err = q.account.CallQueue(ctx, q.Name, "queue.depth", func(ctx context.Context, client *azqueue.QueueClient) error {
		resp, err := client.GetProperties(ctx, nil)
		depth = int(ptr.Value(resp.ApproximateMessagesCount))
		now = ptr.Value(resp.Date)
		return err
	})
	return depth, now, err
}

// seconds rounds up, within the week that the service allows.
func seconds(d time.Duration) *int32 {
	return new(int32((min(max(d, 0), 7*24*time.Hour) + time.Second - 1) / time.Second)) //nolint:gosec // bounded
}
