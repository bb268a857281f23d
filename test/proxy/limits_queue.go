package proxy

import (
	"bytes"
	"net/http"
	"strconv"
	"sync"
	"time"
)

const (
	maxMessageBytes = 64 << 10
	defaultTTL      = 7 * 24 * 60 * 60 // seconds
	neverExpires    = -1
)

// checkQueueCall takes the expiry of the message that the call names, or the
// zero time if none is known. Receiving may hide a message past its expiry;
// sending and updating may not.
func checkQueueCall(c *Call, expiry, now time.Time) *Violation {
	if c.Operation != PutMessage && c.Operation != UpdateMessage {
		return nil
	}
	if text, _ := cutElement(c.Body, "MessageText"); len(text) > maxMessageBytes {
		return tooLarge("message", len(text), maxMessageBytes)
	}
	visibility, _ := strconv.Atoi(c.Query.Get("visibilitytimeout"))
	ttl, err := strconv.Atoi(c.Query.Get("messagettl"))
	if err != nil {
		ttl = defaultTTL
	}
	switch {
	case visibility == 0:
		return nil
	case c.Operation == PutMessage && ttl != neverExpires && visibility >= ttl,
		c.Operation == UpdateMessage && !expiry.IsZero() && now.Add(time.Duration(visibility)*time.Second).After(expiry):
		return badRequest("InvalidQueryParameterValue", "a visibility of %d s passes the message's expiry", visibility)
	}
	return nil
}

// expiries remembers when messages expire, which an update does not say. Its
// pop receipt came from a reply that did.
type expiries struct {
	byID sync.Map
}

func (e *expiries) of(id string) time.Time {
	value, _ := e.byID.Load(id)
	expiry, _ := value.(time.Time)
	return expiry
}

func (e *expiries) observe(c *Call, reply *Reply) {
	if c.Service != Queue || !reply.OK() {
		return
	}
	switch c.Operation {
	case DeleteMessage:
		e.byID.Delete(c.Name)
	case PutMessage, GetMessages:
		for message, rest := cutElement(reply.Body, "QueueMessage"); len(message) > 0; message, rest = cutElement(rest, "QueueMessage") {
			id, _ := cutElement(message, "MessageId")
			text, _ := cutElement(message, "ExpirationTime")
			// The year 9999 stands for never, and is not worth the memory.
			if expiry, err := http.ParseTime(string(text)); err == nil && expiry.Year() < 9999 {
				e.byID.Store(string(id), expiry)
			}
		}
	}
}

// cutElement returns the raw content of the first XML element of that name, and
// what follows it. Text cannot be mistaken for a tag, since its "<" is escaped.
func cutElement(xml []byte, name string) (content, rest []byte) {
	_, rest, _ = bytes.Cut(xml, []byte("<"+name+">"))
	content, rest, _ = bytes.Cut(rest, []byte("</"+name+">"))
	return content, rest
}
