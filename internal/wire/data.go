package wire

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/stokerhq/stoker/storage"
)

// Keys are the members that a job's data may have.
type Keys []key

type key struct {
	name     string
	index    []int
	required bool
	quoted   bool // a number that travels as a string

	// maxItems, unless it is zero, is the longest array that is decoded. It comes from
	// the field's tag of that name. Short items take many times their text in memory.
	maxItems int
}

// KeysOf returns the keys of a struct, by its JSON tags.
func KeysOf(t reflect.Type) Keys {
	var all Keys
	var named []int // the last embedded struct that is no part of t on the wire
	for _, f := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if named != nil && len(f.Index) > len(named) && slices.Equal(f.Index[:len(named)], named) {
			continue
		}
		if f.Anonymous && name != "" {
			named = f.Index
		}
		if f.IsExported() && name != "-" && (!f.Anonymous || name != "") {
			maxItems, _ := strconv.Atoi(f.Tag.Get("maxItems")) // zero if there is none
			all = append(all, key{
				name:     cmp.Or(name, f.Name),
				index:    f.Index,
				required: !strings.Contains(options, "omit"),
				quoted:   strings.Contains(options, "string"),
				maxItems: maxItems,
			})
		}
	}
	return all
}

// field returns the key's place in a struct, making embedded pointers on the way.
func (k key) field(v reflect.Value) reflect.Value {
	for _, i := range k.index {
		if v.Kind() == reflect.Pointer && v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		v = reflect.Indirect(v).Field(i)
	}
	return v
}

func (ks Keys) find(name string) int {
	return slices.IndexFunc(ks, func(k key) bool { return k.name == name })
}

// Tenant returns the struct's key "tenant" if that is a string, or else "".
func (ks Keys) Tenant(v reflect.Value) string {
	i := ks.find("tenant")
	if i < 0 {
		return ""
	}
	field, _ := v.FieldByIndexErr(ks[i].index) // the zero Value behind a nil pointer
	field = reflect.Indirect(field)
	if field.Kind() != reflect.String {
		return ""
	}
	return field.String()
}

// Decode fills the struct into. Unlike a plain unmarshal, it names an unknown,
// missing or repeated key in words that a sender can act on.
func (ks Keys) Decode(data jsontext.Value, into reflect.Value) error {
	r := dataReader{keys: ks, into: into, given: make([]bool, len(ks))}
	if kind := data.Kind(); kind != 0 && kind != 'n' {
		err := json.Unmarshal(data, &r, Lenient())
		if e, ok := errors.AsType[*KeyError](r.err); ok {
			return fmt.Errorf("data %w", e)
		} else if err != nil {
			return cmp.Or(r.err, err)
		}
	}
	var missing Problems
	for i, k := range ks {
		if k.required && !r.given[i] {
			missing = append(missing, fmt.Errorf("data lacks the key %q", k.name))
		}
	}
	return missing.Err()
}

// dataReader is unmarshalled only to borrow a decoder from the library's pool.
type dataReader struct {
	keys  Keys
	into  reflect.Value
	given []bool
	err   error // before the library has wrapped it
}

func (r *dataReader) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	r.err = EachMember(dec, func(name string) error {
		i := r.keys.find(name)
		switch {
		case i < 0:
			return r.keys.unknown(name)
		case r.given[i]:
			return &KeyError{fmt.Sprintf("has the key %q twice", name)}
		case dec.PeekKind() == 'n':
			return dec.SkipValue()
		}
		r.given[i] = true
		return r.keys[i].decode(dec, r.keys[i].field(r.into))
	})
	return r.err
}

func (ks Keys) unknown(name string) error {
	for _, k := range ks {
		if strings.EqualFold(k.name, name) {
			return &KeyError{fmt.Sprintf("has the unknown key %q; %s, in exactly that letter case", name, ks)}
		}
	}
	return &KeyError{fmt.Sprintf("has the unknown key %.100q; %s", name, ks)}
}

func (ks Keys) String() string {
	if len(ks) == 0 {
		return "this type takes none"
	}
	names := make([]string, len(ks))
	for i, k := range ks {
		names[i] = k.name
	}
	return "this type takes " + strings.Join(names, ", ")
}

func (k key) decode(dec *jsontext.Decoder, field reflect.Value) error {
	name := k.name
	found := dec.PeekKind()
	if found == '[' && k.maxItems > 0 {
		array, err := dec.ReadValue()
		if err != nil {
			return err
		}
		if hasMoreItems(array, k.maxItems) {
			return fmt.Errorf("data.%s has over %d items", name, k.maxItems)
		}
		dec = newDecoder(array)
	}
	err := json.UnmarshalDecode(dec, field.Addr().Interface(), json.StringifyNumbers(k.quoted))
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*KeyError](err); ok {
		return fmt.Errorf("data.%s %s", name, e.Text)
	}
	if field.Kind() == reflect.Pointer {
		field = field.Elem()
	}
	if e, ok := errors.AsType[*json.SemanticError](err); ok && field.CanInt() && found == '0' {
		// Python and others write a whole number as 1.0 or 1e3.
		if n, whole := (storage.Value{JSON: string(e.JSONValue)}).Int(); whole && !field.OverflowInt(n) {
			field.SetInt(n)
			return nil
		}
	}
	switch {
	case field.CanInt():
		return fmt.Errorf("data.%s must be a whole number", name)
	case field.Kind() == reflect.String:
		return fmt.Errorf("data.%s must be a string, not %s", name, describe(found))
	case field.Kind() == reflect.Bool:
		return fmt.Errorf("data.%s must be true or false, not %s", name, describe(found))
	}
	return fmt.Errorf("data.%s: %w", name, err)
}

// hasMoreItems takes an array that is known to be valid.
func hasMoreItems(array jsontext.Value, limit int) bool {
	dec := newDecoder(array)
	_, _ = dec.ReadToken()
	for range limit {
		if dec.PeekKind() == ']' {
			return false
		}
		_ = dec.SkipValue()
	}
	return dec.PeekKind() != ']'
}
