package parts_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/stokerhq/stoker/internal/parts"
	"github.com/stokerhq/stoker/storage"
)

func TestItemsAreDoneInOrderInPartsThatFit(t *testing.T) {
	const limit = 10
	for name, c := range map[string]struct {
		sizes []int
		want  [][]int
		err   error
	}{
		"none":                   {},
		"all fit":                {sizes: []int{1, 2, 3}, want: [][]int{{1, 2, 3}}},
		"a quarter fits":         {sizes: []int{1, 2, 3, 4, 5, 5, 4, 3, 2}, want: [][]int{{1, 2}, {3, 4}, {5, 5}, {4, 3}, {2}}},
		"one is too large alone": {sizes: []int{1, 11, 2}, want: [][]int{{1}}, err: storage.ErrTooLarge},
	} {
		var done [][]int
		err := parts.Each(c.sizes, func(part []int) error {
			total := 0
			for _, size := range part {
				total += size
			}
			if total > limit {
				return storage.ErrTooLarge
			}
			done = append(done, part)
			return nil
		})
		if !errors.Is(err, c.err) || !slices.EqualFunc(done, c.want, slices.Equal) {
			t.Errorf("%s: got %v and %v, want %v and %v", name, done, err, c.want, c.err)
		}
	}
}
