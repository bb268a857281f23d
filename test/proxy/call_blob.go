package proxy

import "strings"

func (c *Call) describeBlob(path string) {
	c.Resource, c.Name, _ = strings.Cut(path, "/")
	target := "blob"
	switch {
	case c.Resource == "":
		target = "account"
	case c.Name == "":
		target = "container"
	}
	switch (route{c.Method, target, c.Query.Get("comp")}) {
	case route{"GET", "account", "list"}:
		c.Operation = ListContainers
	case route{"PUT", "container", ""}:
		c.Operation = CreateContainer
	case route{"DELETE", "container", ""}:
		c.Operation = DeleteContainer
	case route{"GET", "container", ""}, route{"HEAD", "container", ""}:
		c.Operation = GetContainerProperties
	case route{"GET", "container", "list"}:
		c.Operation = ListBlobs
	case route{"GET", "blob", ""}:
		c.Operation = GetBlob
	case route{"HEAD", "blob", ""}:
		c.Operation = GetBlobProperties
	case route{"PUT", "blob", "properties"}:
		c.Operation = SetBlobProperties
	case route{"PUT", "blob", "metadata"}:
		c.Operation = SetBlobMetadata
	case route{"PUT", "blob", "block"}:
		c.Operation = PutBlock
	case route{"PUT", "blob", "blocklist"}:
		c.Operation = PutBlockList
	case route{"DELETE", "blob", ""}:
		c.Operation = DeleteBlob
	case route{"PUT", "blob", ""}:
		c.Operation = PutBlob
		if c.Header.Get("X-Ms-Copy-Source") != "" {
			c.Operation = CopyBlob
		}
	}
}
