package inventory

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

func TestAServerKeepsWhatIsInUseAndTheMostRecentOfTheRest(t *testing.T) {
	t.Parallel()
	var databases []Database
	for i := range 40 { // template 39 is the most recent
		template, changed := fmt.Sprint("template", i), time.Unix(int64(i), 0)
		databases = append(databases, Database{Name: template, State: Template, Changed: changed, Bytes: 10})
		for j := range 5 {
			databases = append(databases, Database{Name: fmt.Sprint(template, "_", j), State: Spare, Template: template, Changed: changed})
		}
	}
	databases = append(databases,
		Database{Name: "leased", State: Leased, Template: "template0", InUse: true},
		Database{Name: "kept", State: Kept, Template: "template1", InUse: true})
	for budget, want := range map[int64]map[State]int{
		1000: {Template: 16 + 1, Spare: 16, Leased: 1, Kept: 1},
		30:   {Template: 3 + 1, Spare: 3, Leased: 1, Kept: 1},
		1:    {Template: 1 + 1, Leased: 1, Kept: 1},
	} {
		excess := Excess(databases, budget, func(Database) bool { return false })
		left := slices.DeleteFunc(slices.Clone(databases), func(d Database) bool { return slices.Contains(excess, d) })
		got := map[State]int{}
		for _, d := range left {
			got[d.State]++
		}
		if fmt.Sprint(got) != fmt.Sprint(want) || left[0].Name != "template0" || slices.ContainsFunc(excess, func(d Database) bool { return d.Name == "template39" }) {
			t.Errorf("with %d bytes, %v is left, want %v with templates 0 and 39: %v", budget, got, want, left)
		}
	}
}
