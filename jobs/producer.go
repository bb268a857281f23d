package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/otel/propagation"

	"github.com/stokerhq/stoker/internal/messaging"
	"github.com/stokerhq/stoker/internal/packer"
	"github.com/stokerhq/stoker/internal/result"
	"github.com/stokerhq/stoker/internal/wire"
	"github.com/stokerhq/stoker/storage"
)

// Producer sends jobs to one queue. Concurrent sends share messages, so make
// one Producer and use it from every goroutine. It needs no closing.
type Producer struct {
	account *storage.Account
	clock   wire.Clock
	queue   *messaging.Queue
	packer  *packer.Packer
	route   *route // nil if jobs only go to the queue
}

// NewProducer returns a producer for a queue, usually [DefaultQueue].
func NewProducer(account *storage.Account, queue string) *Producer {
	p := &Producer{account: account, queue: messaging.Open(account, queue)}
	const eagerStores = 2 // so that one slow call holds up few jobs
	p.packer = packer.New(eagerStores, p.enqueue)
	return p
}

// enqueue puts a pack on the queue. The account's retry budget bounds its time.
func (p *Producer) enqueue(pack wire.Message) error {
	ctx := context.Background()
	text, err := pack.Text(ctx, p.account)
	if err != nil {
		return err
	}
	return p.queue.Send(ctx, text, 0)
}

// deliver stores one job, by HTTP if it can. It returns the outcome if a worker gave one within the wait.
func (p *Producer) deliver(ctx context.Context, body []byte, wait time.Duration) (*Result, error) {
	if p.route != nil {
		outcome, err := p.route.post(ctx, body, wait)
		if !errors.Is(err, errUseQueue) {
			return outcome, err
		}
	}
	return nil, p.packer.Send(ctx, packer.EntryOf(body))
}

// Send validates a job and returns once it is stored in the queue. After an
// error it may have been stored all the same; the receipt has its id.
func (p *Producer) Send(ctx context.Context, args Args, options ...Option) (Receipt, error) {
	receipts, err := p.SendChain(ctx, args, options...)
	return receipts[0], err
}

// SendChain is [Producer.Send] with a receipt for each job of a chain, in order. See [WithThen].
func (p *Producer) SendChain(ctx context.Context, args Args, options ...Option) ([]Receipt, error) {
	body, receipts, err := p.encodeChain(ctx, newDraft(args, options))
	if err != nil {
		return receipts, err
	}
	_, err = p.deliver(ctx, body, 0)
	return receipts, err
}

// Do sends a job and waits for its outcome. It does not wait for the rest of a chain.
func (p *Producer) Do(ctx context.Context, args Args, options ...Option) (Result, error) {
	body, receipt, err := p.Encode(ctx, args, append([]Option{WithReply()}, options...)...)
	if err != nil {
		return Result{}, err
	}
	outcome, err := p.deliver(ctx, body, routeWait)
	if err != nil {
		return Result{}, err
	}
	if outcome != nil {
		return *outcome, nil
	}
	return receipt.Wait(ctx, p.account)
}

// DoChain sends a chain and waits for the outcome of each of its jobs. One that
// does not run is refused with [Skipped]. After an error it returns the outcomes so far.
func (p *Producer) DoChain(ctx context.Context, args Args, options ...Option) ([]Result, error) {
	receipts, err := p.SendChain(ctx, args, append([]Option{WithReply()}, options...)...)
	if err != nil {
		return nil, err
	}
	var results []Result
	for _, receipt := range receipts {
		outcome, err := receipt.Wait(ctx, p.account)
		if err != nil {
			return results, err
		}
		results = append(results, outcome)
	}
	return results, nil
}

// Encode validates and stamps a job, for [Producer.Post]. It continues the trace in ctx.
func (p *Producer) Encode(ctx context.Context, args Args, options ...Option) (body []byte, receipt Receipt, err error) {
	body, receipts, err := p.encodeChain(ctx, newDraft(args, options))
	return body, receipts[0], err
}

// encodeChain returns the receipts even if it fails.
func (p *Producer) encodeChain(ctx context.Context, first *draft) (body []byte, receipts []Receipt, err error) {
	trace := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, trace)
	first.TraceParent = trace["traceparent"]
	p.clock.Complete(&first.Envelope)

	d := first
	wantsReply := false
	for _, job := range first.Chain() {
		receipts = append(receipts, Receipt{Tenant: LaneOf(d.args).Tenant, ID: job.ID})
		wantsReply = wantsReply || job.Reply
		d = d.next
	}
	body, err = first.encode()
	if err != nil {
		return nil, receipts, fmt.Errorf("%s: %w", first.Type, err)
	}
	if !wantsReply {
		return body, receipts, nil
	}

	// The chain is read back, because the worker hashes the data as it travels.
	sent, err := wire.Unpack(body)
	if err != nil {
		return nil, receipts, err
	}
	for n, job := range sent[0].Chain() {
		if job.Reply {
			receipts[n].Fingerprint = result.Fingerprint(p.queue.Name, job.Type, job.Data)
		}
	}
	return body, receipts, nil
}

// encode returns the chain that starts with d as JSON, unless the worker would refuse it.
func (d *draft) encode() ([]byte, error) {
	n := 0
	for link := d; link != nil; link = link.next {
		if n > wire.MaxLinks {
			return nil, wire.ErrLongChain
		}
		if err := link.setData(); err != nil {
			return nil, wire.InLink(n, &link.Envelope, err)
		}
		n++
	}
	if err := d.CheckWait(time.Now()); err != nil {
		return nil, err
	}
	body, err := d.Encode()
	if err != nil {
		return nil, err
	}
	return body, checkSize(body)
}

// setData checks one job, and makes its arguments its data.
func (d *draft) setData() (err error) {
	if err := cmp.Or(validate(d.args), d.CheckTimes(), wire.CheckActor(d.Actor)); err != nil {
		return err
	}
	if utf8.RuneCountInString(d.ID) > wire.MaxIDLength || !utf8.ValidString(d.ID) {
		return fmt.Errorf("the id must be text of at most %d characters", wire.MaxIDLength)
	}
	d.Data, err = json.Marshal(d.args, json.Deterministic(true))
	return err
}

// Post sends jobs that are already JSON, without validating them, in as few
// messages as will hold them. It returns once all are stored. After an error
// some may still be on their way, so the bodies must not be changed.
func (p *Producer) Post(ctx context.Context, bodies ...[]byte) error {
	entries := make([]packer.Entry, len(bodies))
	for i, body := range bodies {
		if err := checkSize(body); err != nil {
			return err
		}
		value := jsontext.Value(body)
		entries[i] = packer.EntryOf(body)
		if value.Kind() == '[' || !value.IsValid(wire.Lenient()) {
			entries[i].Alone = true
		}
	}
	return p.packer.Send(ctx, entries...)
}

func checkSize(body []byte) error {
	if len(body) > wire.MaxPayload {
		return fmt.Errorf("a job of %d bytes is over the limit of %d", len(body), wire.MaxPayload)
	}
	return nil
}
