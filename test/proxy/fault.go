package proxy

import (
	"net/http"
	"time"
)

// Fault is a kind of fault, named for its field in [Faults].
type Fault string

// The kinds of fault.
const (
	TooManyRequests  Fault = "TooManyRequests"
	ServerBusy       Fault = "ServerBusy"
	TimeoutBefore    Fault = "TimeoutBefore"
	TimeoutAfter     Fault = "TimeoutAfter"
	LostReply        Fault = "LostReply"
	TransactionError Fault = "TransactionError"
	ShortReply       Fault = "ShortReply"
	Delay            Fault = "Delay"
	EmptyPage        Fault = "EmptyPage"
	HalfContinuation Fault = "HalfContinuation"
)

const (
	maxDelay = 50 * time.Millisecond

	// retryAfterShare is small because each costs a test a whole second.
	retryAfterShare = 0.02
)

// fault is one draw. The zero value does no harm.
type fault struct {
	kind            Fault
	variant, amount float64 // in [0, 1): which form it takes, and where or how much
}

// apply answers the call, and reports whether the fault found a way to happen.
func (f fault) apply(c *Call, forward func() *Reply) (*Reply, bool) {
	switch f.kind {
	case TooManyRequests:
		return f.busy(c.Fail(http.StatusTooManyRequests, "TooManyRequests")), true
	case ServerBusy:
		return f.busy(c.Fail(http.StatusServiceUnavailable, "ServerBusy")), true
	case TimeoutBefore:
		return c.Fail(http.StatusInternalServerError, "OperationTimedOut"), true
	case TimeoutAfter:
		forward()
		return c.Fail(http.StatusInternalServerError, "OperationTimedOut"), true
	case LostReply:
		forward()
		return nil, true
	case TransactionError:
		return f.transactionError(c), true
	case ShortReply:
		return f.shorten(forward())
	case Delay:
		return f.delay(c, forward), true
	case EmptyPage:
		return emptyPage(c), true
	case HalfContinuation:
		page := forward()
		return page, halveContinuation(page)
	}
	return forward(), false
}

func (f fault) busy(reply *Reply) *Reply {
	if f.variant < retryAfterShare {
		reply.Header.Set("Retry-After", "1")
	}
	return reply
}

func (f fault) transactionError(c *Call) *Reply {
	index := int(f.amount * float64(len(c.rows)))
	if f.variant < 0.5 {
		return c.FailOperation(index, http.StatusServiceUnavailable, "ServerBusy")
	}
	return c.FailOperation(index, http.StatusInternalServerError, "OperationTimedOut")
}

// shorten leaves the HTTP framing whole, so only the content shows the loss.
func (f fault) shorten(reply *Reply) (*Reply, bool) {
	if !reply.OK() {
		return reply, false
	}
	reply.Body = reply.Body[:int(f.amount*float64(len(reply.Body)))]
	if f.variant < 0.5 {
		reply.Body = nil
	}
	return reply, true
}

func (f fault) delay(c *Call, forward func() *Reply) *Reply {
	d := time.Duration(f.amount * float64(maxDelay))
	if f.variant < 0.5 {
		c.sleep(d)
	} else {
		defer c.sleep(d)
	}
	return forward()
}
