package proxy

import "net/http"

// Outage is a way for the whole account to be unusable.
type Outage int32

// The outages. No call reaches Azurite during one.
const (
	NoOutage    Outage = iota
	Unreachable        // every connection is dropped
	Forbidden          // every call gets 403, as after a change of key or with a wrong clock
)

// SetOutage starts an outage or, with [NoOutage], ends it.
func (p *Proxy) SetOutage(o Outage) { p.outage.Store(int32(o)) }

func (o Outage) reply(c *Call) *Reply {
	if o == Forbidden {
		return c.Fail(http.StatusForbidden, "AuthenticationFailed")
	}
	return nil
}
