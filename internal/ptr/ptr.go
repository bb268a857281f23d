// Package ptr converts to and from the pointers with which the Azure SDK marks a value as optional.
package ptr

// Optional returns a pointer to s, or nil if s is empty.
func Optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

// Value returns what p points to, or the zero value if p is nil.
func Value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}
