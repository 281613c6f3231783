package async_test

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/zukhruf-testing/zukhruf/async"
)

func ExampleTimebox() {
	pending := 3
	err := async.Timebox(context.Background(), func(context.Context) error {
		if pending--; pending > 0 {
			return fmt.Errorf("%d in the queue", pending)
		}
		return nil
	}, async.Options{
		Interval:  time.Millisecond,
		OnFailure: func(attempt int, err error) { fmt.Printf("attempt %d: %v\n", attempt, err) },
	})
	fmt.Println(err)
	// Output:
	// attempt 1: 2 in the queue
	// attempt 2: 1 in the queue
	// <nil>
}

func ExampleSettleWithin() {
	var workers sync.WaitGroup
	workers.Add(1)
	defer workers.Done()

	err := async.SettleWithin(context.Background(), "the worker pool", time.Millisecond, func() error {
		workers.Wait()
		return nil
	})
	fmt.Println(err)
	// Output: the worker pool did not settle: timed out after 1ms
}
