package model

import (
	"bytes"
	"path"
	"time"
)

func (c *checker) checkPicture(name string, p *picture) {
	row := Row{IndexTable, p.tenant + ":Media", digest(name)}
	fields := c.take(row)
	data, there := c.blobs[name]
	delete(c.blobs, name)
	switch {
	case !there && !p.mayGo():
		c.fail(name, "the blob is gone, with %d uses and upload %s its last", p.count(), p.upload.ID)
	case !there && p.upload != nil && !c.trash[string(p.upload.image())]:
		c.fail(name, "upload %s is gone, and not in the trash", p.upload.ID)
	case !there && fields != nil:
		c.leftover(name, row, fields)
	case !there:
	case !p.mayStay():
		c.fail(name, "the blob is still there, though deleted and not kept by any use")
	case !bytes.Equal(data, p.upload.image()):
		c.fail(name, "the blob is not the last upload, %s; it ends in %q", p.upload.ID, data[max(0, len(data)-len(p.upload.ID)):])
	default:
		c.checkIndexRow(name, p, fields, len(data))
	}
}

func (c *checker) checkIndexRow(name string, p *picture, fields object, size int) {
	want := object{
		"path": name, "filename": path.Base(name), "mime": "image/png", "size": float64(size),
		"width": float64(p.upload.Width), "height": float64(p.upload.Height), "refCount": float64(p.count()),
		"lastUsedAt": fields["lastUsedAt"],
	}
	if p.alt != "" {
		want["altText"] = p.alt
	}
	c.expect(name, fields, want)

	text, _ := fields["lastUsedAt"].(string)
	used, _ := time.Parse(isoTime, text) // zero if absent, as the bounds are of a picture never used
	if fields != nil && (used.Before(p.usedFrom) || used.After(p.usedUntil)) {
		c.fail(name, "lastUsedAt is %q, want from %s to %s", text, p.usedFrom.UTC().Format(isoTime), p.usedUntil.UTC().Format(isoTime))
	}
}
