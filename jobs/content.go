package jobs

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/stokerhq/stoker/internal/wire"
)

// Collection is the items of one type that a tenant has.
type Collection struct {
	Tenant string `json:"tenant"`
	Type   string `json:"type"`
}

// Partition is the collection's PartitionKey.
func (c Collection) Partition() string { return c.Tenant + ":" + c.Type }

// Lane batches the jobs of a collection.
func (c Collection) Lane() Lane { return Lane{c.Tenant, c.Type} }

// Validate checks that the names make a PartitionKey.
func (c Collection) Validate() error { return wire.CheckPartition(c.Tenant, "type", c.Type) }

// Item names one piece of content.
type Item struct {
	Tenant string `json:"tenant"`
	Type   string `json:"type"`
	ID     string `json:"id"`
}

// Collection is where the item belongs.
func (i Item) Collection() Collection { return Collection{i.Tenant, i.Type} }

// Lane batches the jobs of a collection.
func (i Item) Lane() Lane { return i.Collection().Lane() }

// Validate checks that the names make table keys.
func (i Item) Validate() error { return cmp.Or(i.Collection().Validate(), wire.CheckKey("id", i.ID)) }

// Save replaces an item, unless a later job has already written it.
type Save struct {
	Item
	Fields Fields `json:"fields"`

	// IfMatch is the ETag that the editor read. A row that has changed since
	// is left alone, and the job is refused with "conflict". "*" asks only that
	// the item exists. An empty one is invalid.
	IfMatch *string `json:"ifMatch,omitzero"`

	// IfNoneMatch, which can only be "*", has the job refused with "exists" if the item exists.
	IfNoneMatch *string `json:"ifNoneMatch,omitzero"`

	// Overflow allows fields that no column can hold, by their length or their
	// name. Stoker's readers find them, and code that reads the table does not.
	Overflow bool `json:"overflow,omitzero"`
}

// Kind is "content.save".
func (Save) Kind() string { return "content.save" }

// Stamped requires an id and a time.
func (Save) Stamped() {}

// Validate checks that a table can hold the item.
func (s Save) Validate() error {
	return cmp.Or(s.Item.Validate(), checkIfMatch(s.IfMatch), s.checkIfNoneMatch(), s.Fields.check(s.Overflow))
}

func (s Save) checkIfNoneMatch() error {
	switch {
	case s.IfNoneMatch == nil:
		return nil
	case *s.IfNoneMatch != "*":
		return errors.New(`ifNoneMatch must be "*"; leave it out to set no condition`)
	case s.IfMatch != nil:
		return errors.New("ifMatch and ifNoneMatch cannot both hold; give one of them")
	}
	return nil
}

// Patch sets and removes some of an item's fields, and leaves the others alone.
// It never creates the item, and is refused with "not_found" if there is none.
type Patch struct {
	Item

	// Set has the new values of top-level fields. A null removes its field.
	Set Fields `json:"set,omitzero"`

	// Unset names the top-level fields to remove.
	Unset []string `json:"unset,omitzero" maxItems:"10000"`

	// IfMatch is the ETag that the editor read, as in [Save].
	IfMatch *string `json:"ifMatch,omitzero"`

	// Overflow allows fields that no column can hold, as in [Save].
	Overflow bool `json:"overflow,omitzero"`
}

// Kind is "content.patch".
func (Patch) Kind() string { return "content.patch" }

// Stamped requires an id and a time.
func (Patch) Stamped() {}

// Validate checks that the patch says what to do with each field, and that a table can hold the values.
func (p Patch) Validate() error {
	return cmp.Or(p.Item.Validate(), checkIfMatch(p.IfMatch), p.checkNames(), p.Set.check(p.Overflow))
}

func (p Patch) checkNames() error {
	if p.Set == nil && p.Unset == nil {
		return errors.New(`a patch needs "set", "unset" or both`)
	}
	if len(p.Unset) > maxFields {
		return fmt.Errorf("unset names %d fields, and may name %d", len(p.Unset), maxFields)
	}
	for _, name := range p.Unset {
		if _, set := p.Set[name]; set {
			return fmt.Errorf("field %.300q is in both set and unset", name)
		}
	}
	return nil
}

// Create inserts an item under the collection's next id, such as "artwork_42".
type Create struct {
	Collection
	Fields Fields `json:"fields"`

	// Prefix starts the id. The default is the type in lower case.
	Prefix string `json:"prefix,omitempty"`

	// Overflow allows fields that no column can hold, as in [Save].
	Overflow bool `json:"overflow,omitzero"`
}

// Kind is "content.create".
func (Create) Kind() string { return "content.create" }

// Stamped requires an id and a time.
func (Create) Stamped() {}

// Validate checks that a table can hold the item, whatever its number.
func (c Create) Validate() error {
	return cmp.Or(c.Collection.Validate(), wire.CheckKey("an id with this prefix", wire.SequentialID(c.Prefix, c.Type, math.MaxInt64)), c.Fields.check(c.Overflow))
}

// Delete removes an item. An older save does not bring it back.
type Delete struct {
	Item

	// IfMatch is the ETag that the editor read, as in [Save].
	IfMatch *string `json:"ifMatch,omitzero"`
}

// Kind is "content.delete".
func (Delete) Kind() string { return "content.delete" }

// Stamped requires an id and a time.
func (Delete) Stamped() {}

// Validate checks the item's names and the condition.
func (d Delete) Validate() error { return cmp.Or(d.Item.Validate(), checkIfMatch(d.IfMatch)) }

// checkIfMatch refuses an empty ETag. It comes from a variable that was never
// set, and taking it for no condition would overwrite someone's edit.
func checkIfMatch(etag *string) error {
	if etag != nil && *etag == "" {
		return errors.New(`ifMatch is empty; give the ETag that was read, or "*", or leave it out to set no condition`)
	}
	return nil
}
