package proxy

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"
)

// Violation is a call that Azure would have refused for breaking a limit.
type Violation struct {
	Call   string // see [Call.String]
	Status int
	Code   string // Azure's error code
	Index  int    // the operation at fault, or -1 if it is the call as a whole
	Reason string
}

func (v Violation) String() string {
	return fmt.Sprintf("%.200s: %d %s: %s", v.Call, v.Status, v.Code, v.Reason)
}

// Violations returns every call refused so far for breaking a limit.
func (p *Proxy) Violations() []Violation {
	p.limits.mu.Lock()
	defer p.limits.mu.Unlock()
	return slices.Clone(p.limits.violations)
}

type limits struct {
	expiries expiries

	mu         sync.Mutex
	violations []Violation
}

// check returns Azure's refusal of the call, or nil if it is within the limits.
func (l *limits) check(c *Call) *Reply {
	var v *Violation
	switch c.Service {
	case Table:
		v = checkTableCall(c)
	case Queue:
		v = checkQueueCall(c, l.expiries.of(c.Name), time.Now())
	}
	if v == nil {
		return nil
	}
	v.Call = c.String()
	l.mu.Lock()
	l.violations = append(l.violations, *v)
	l.mu.Unlock()
	if v.Index < 0 {
		return c.errorReply(v.Status, v.Code, v.Reason)
	}
	return c.operationErrorReply(v.Index, v.Status, v.Code, v.Reason)
}

func badRequest(code, format string, args ...any) *Violation {
	return &Violation{Status: http.StatusBadRequest, Code: code, Index: -1, Reason: fmt.Sprintf(format, args...)}
}

func tooLarge(what string, size, limit int) *Violation {
	v := badRequest("RequestBodyTooLarge", "the %s has %d bytes; the limit is %d", what, size, limit)
	v.Status = http.StatusRequestEntityTooLarge
	return v
}
