package service_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

func TestAWalkCatchesEachKindOfWrongProvider(t *testing.T) {
	t.Parallel()
	type leaky struct{ Kept, lost string }
	leaks := service.NewCollection[leaky]("leaks")
	for want, handler := range map[string]service.Handler{
		"diverged in their records": func(c *service.Call) error {
			return c.Update(func(tx *service.Tx) error { leaks.Put(tx, "id", leaky{Kept: rand.Text()}); return nil })
		},
		"diverged: one answered": func(c *service.Call) error {
			if leak, ok := leaks.Get(c.View(), "id"); ok {
				return c.JSON(200, leak.lost)
			}
			return c.Update(func(tx *service.Tx) error { leaks.Put(tx, "id", leaky{lost: "in JSON"}); return nil })
		},
		"changed in place": func(c *service.Call) error {
			for _, n := range notes.All(c.View()) {
				n.Tags[0] += "!"
			}
			return nil
		},
		"no walk succeeded in these operations: [List]": func(*service.Call) error { return service.Errorf(409, "never") },
	} {
		walk := notesWalk()
		walk.New = func(o service.Options) (*service.Runtime, error) {
			def := notesDefinition()
			def.Collections, def.Routes[0].Handler = append(def.Collections, leaks), handler
			return service.New(def, o)
		}
		if err := walk.Run(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
