package crash

import "context"

func init() { Declare[Message]() }

// Message stands for a fixture that a crash leaves in place. It is only printed.
type Message string

// Protect implements [Fixture].
func (Message) Protect() func() { return func() {} }

// AfterCrash implements [Fixture].
func (m Message) AfterCrash(context.Context) (string, error) { return string(m), nil }
