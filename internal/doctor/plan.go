// Package doctor knows what an account should look like, and tests whether it does.
package doctor

import (
	"slices"

	"github.com/stokerhq/stoker/handlers/content"
	"github.com/stokerhq/stoker/storage"
)

// AllowPublic is the advice for an account that forbids public containers.
const AllowPublic = "Either allow it (az storage account update --name ACCOUNT --allow-blob-public-access true) and run `stoker setup` again, " +
	"or serve the container through a CDN that has its own access to it."

// Plan is what an account should hold.
type Plan struct {
	// Worker is what a worker needs, and Application what only the application does.
	Worker, Application storage.Schema

	// Foreign names the containers whose access is another program's to decide.
	Foreign []string

	// Counters is nil where no ids are given out.
	Counters *content.Counters
}

// Schema is all that should exist.
func (p Plan) Schema() storage.Schema { return slices.Concat(p.Worker, p.Application).Unique() }

// Access returns the access that r should have, or false if r is no container of Stoker's.
func (p Plan) Access(r storage.Resource) (storage.Access, bool) {
	ours := r.Kind == storage.BlobKind && !slices.Contains(p.Foreign, r.Name)
	if r.Public {
		return storage.Readable, ours
	}
	return storage.Private, ours
}

// Describe puts a level of access in words.
func Describe(access storage.Access) string {
	switch access {
	case storage.Private:
		return "private"
	case storage.Readable:
		return "readable by blob"
	default:
		return "listable by anyone"
	}
}
