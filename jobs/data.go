package jobs

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/stokerhq/stoker/storage"
)

// keys are the members that a job's data may have.
type keys []key

type key struct {
	name     string
	index    []int
	required bool
}

func keysOf(t reflect.Type) keys {
	var all keys
	for _, f := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if f.IsExported() && name != "-" && (!f.Anonymous || name != "") {
			all = append(all, key{cmp.Or(name, f.Name), f.Index, !strings.Contains(options, "omit")})
		}
	}
	return all
}

// keyError reads on from the name of a key in data.
type keyError struct{ text string }

func (e *keyError) Error() string { return e.text }

// decode fills the struct into. Unlike a plain unmarshal, it names an unknown,
// missing or repeated key in words that a sender can act on.
func (ks keys) decode(data jsontext.Value, into reflect.Value) error {
	given := make([]bool, len(ks))
	if kind := data.Kind(); kind != 0 && kind != 'n' {
		dec := newDecoder(data)
		err := eachMember(dec, func(name string) error {
			i := slices.IndexFunc(ks, func(k key) bool { return k.name == name })
			switch {
			case i < 0:
				return &keyError{fmt.Sprintf("has the unknown key %.100q; %s", name, ks)}
			case given[i]:
				return &keyError{fmt.Sprintf("has the key %q twice", name)}
			case dec.PeekKind() == 'n':
				return dec.SkipValue()
			}
			given[i] = true
			return decodeKey(dec, name, into.FieldByIndex(ks[i].index))
		})
		if e, ok := errors.AsType[*keyError](err); ok {
			return fmt.Errorf("data %w", e)
		} else if err != nil {
			return err
		}
	}
	for i, k := range ks {
		if k.required && !given[i] {
			return fmt.Errorf("data lacks the key %q", k.name)
		}
	}
	return nil
}

func (ks keys) String() string {
	if len(ks) == 0 {
		return "this type takes none"
	}
	names := make([]string, len(ks))
	for i, k := range ks {
		names[i] = k.name
	}
	return "this type takes " + strings.Join(names, ", ")
}

func decodeKey(dec *jsontext.Decoder, name string, field reflect.Value) error {
	found := dec.PeekKind()
	err := json.UnmarshalDecode(dec, field.Addr().Interface())
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*keyError](err); ok {
		return fmt.Errorf("data.%s %s", name, e.text)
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

// eachMember reads an object. member must read each value.
func eachMember(dec *jsontext.Decoder, member func(name string) error) error {
	if kind := dec.PeekKind(); kind != '{' {
		return &keyError{"must be an object, not " + describe(kind)}
	}
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	for {
		name, err := dec.ReadToken()
		if err != nil || name.Kind() == '}' {
			return err
		}
		if err := member(name.String()); err != nil {
			return err
		}
	}
}

func describe(kind jsontext.Kind) string {
	switch kind {
	case '{':
		return "an object"
	case '[':
		return "an array"
	case '"':
		return "a string"
	case '0':
		return "a number"
	}
	return kind.String()
}

// lenient admits what JavaScript's own JSON does, such as half a surrogate
// pair, so that one job cannot make its whole pack unreadable.
func lenient() json.Options {
	return json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

func newDecoder(data []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(data), lenient()) // a Buffer is read in place
}
