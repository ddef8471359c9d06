package store

import "iter"

// Paged yields the items of one page after another, and ends at the first error.
// Each loop calls next with a place that starts as the zero value, for next to move
// on. Nothing is held between two calls, so the loop's body may take its time.
func Paged[T, Place any](next func(place *Place) (page []T, more bool, err error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var place Place
		for {
			page, more, err := next(&place)
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, item := range page {
				if !yield(item, nil) {
					return
				}
			}
			if !more {
				return
			}
		}
	}
}
