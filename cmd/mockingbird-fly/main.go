// Mockingbird-fly serves an emulator of the Fly Machines API.
//
// Usage:
//
//	mockingbird-fly serve [flags]
//
// It listens on 127.0.0.1:4280. See mockingbird-fly serve --help.
package main

import (
	"flag"
	"os"

	"github.com/zukhruf-testing/zukhruf/emulator/fly"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

func main() {
	var options fly.Options
	os.Exit(service.Command{
		Name: "fly",
		Port: 4280,
		Flags: func(flags *flag.FlagSet) {
			flags.DurationVar(&options.Delay, "delay", fly.DefaultDelay, "how long a machine stays in each transient state")
		},
		New: func(o service.Options) (*service.Runtime, error) {
			if options.Service = o; options.Delay == 0 {
				options.Delay = fly.NoDelay
			}
			emulator, err := fly.New(options)
			if err != nil {
				return nil, err
			}
			return emulator.Runtime, nil
		},
	}.Main())
}
