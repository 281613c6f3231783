package run

import (
	"errors"
	"fmt"
	"slices"
	"sync"
)

// shownErrors is how many errors [Each] returns in full.
const shownErrors = 3

// Each calls f for all items, a few at a time. It joins the first few errors,
// and counts the rest.
func Each[T any](items []T, f func(T) error) error {
	errs := make([]error, len(items))
	slots := make(chan struct{}, 16)
	var wg sync.WaitGroup
	for i, item := range items {
		slots <- struct{}{}
		wg.Go(func() {
			defer func() { <-slots }()
			errs[i] = f(item)
		})
	}
	wg.Wait()
	if errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil }); len(errs) > shownErrors {
		errs = append(errs[:shownErrors], fmt.Errorf("and %d more failures", len(errs)-shownErrors))
	}
	return errors.Join(errs...)
}
