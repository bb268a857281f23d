// Package paging turns the pages of a query or a listing into one sequence.
package paging

import "iter"

// All yields what the pages hold, and keeps one page at a time. It starts from the
// zero cursor, and ends when a page returns that again. An error is the last thing it yields.
func All[T any, C comparable](page func(from C) (items []T, next C, err error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var cursor, end C
		for {
			items, next, err := page(cursor)
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			if next == end {
				return
			}
			cursor = next
		}
	}
}
