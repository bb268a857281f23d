package proxy

import "strings"

func (c *Call) describeQueue(path string) {
	var rest string
	c.Resource, rest, _ = strings.Cut(path, "/")
	_, c.Name, _ = strings.Cut(rest, "/")
	target := "message"
	switch {
	case c.Resource == "":
		target = "account"
	case rest == "":
		target = "queue"
	case c.Name == "":
		target = "messages"
	}
	switch (route{c.Method, target, c.Query.Get("comp")}) {
	case route{"GET", "account", "list"}:
		c.Operation = ListQueues
	case route{"PUT", "queue", ""}:
		c.Operation = CreateQueue
	case route{"DELETE", "queue", ""}:
		c.Operation = DeleteQueue
	case route{"GET", "queue", "metadata"}, route{"HEAD", "queue", "metadata"}:
		c.Operation = GetQueueMetadata
	case route{"PUT", "queue", "metadata"}:
		c.Operation = SetQueueMetadata
	case route{"POST", "messages", ""}:
		c.Operation = PutMessage
	case route{"DELETE", "messages", ""}:
		c.Operation = ClearMessages
	case route{"PUT", "message", ""}:
		c.Operation = UpdateMessage
	case route{"DELETE", "message", ""}:
		c.Operation = DeleteMessage
	case route{"GET", "messages", ""}:
		c.Operation = GetMessages
		if c.Query.Get("peekonly") == "true" {
			c.Operation = PeekMessages
		}
	}
}
