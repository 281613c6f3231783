package chain_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/chain"
)

type number int

func (number) Weight() int { return 1 }

func TestOldVersionsKeepTheirItems(t *testing.T) {
	t.Parallel()
	base := chain.List[number]{}.Append(1, 10)
	left, right := base.Append(2, 10), base.Append(3, 10)
	if got := slices.Concat(base.After(0), left.After(0), right.After(1)); !slices.Equal(got, []number{1, 1, 2, 3}) {
		t.Errorf("got %v", got)
	}
}

func TestAListPastItsLimitForgetsTheOldestAndKeepsItsNumbers(t *testing.T) {
	t.Parallel()
	var list chain.List[number]
	for n := 1; n <= 100; n++ {
		list = list.Append(number(n), 10)
		items := list.After(0)
		if len(items) > 10 || len(items) < min(n, 5) || list.End() != n || !slices.Equal(list.After(n-1), []number{number(n)}) {
			t.Fatalf("after %d appends: %v, ending at %d", n, items, list.End())
		}
	}
}

func TestSegmentsCountEachItemOfForkedListsOnce(t *testing.T) {
	t.Parallel()
	base := chain.List[number]{}.Append(1, 10).Append(2, 10)
	left, right := base.Append(3, 10), base.Append(4, 10).Append(5, 10)
	heaviest, total := map[any]int64{}, int64(0)
	for _, list := range []chain.List[number]{base, left, right, right.Append(6, 10), {}} {
		for key, weight := range list.Segments() {
			heaviest[key] = max(heaviest[key], weight)
		}
	}
	for _, weight := range heaviest {
		total += weight
	}
	if total != 6 {
		t.Errorf("six items weigh %d", total)
	}
}

func TestAListSurvivesJSON(t *testing.T) {
	t.Parallel()
	var list chain.List[number]
	if err := json.Unmarshal([]byte("[4,5]"), &list); err != nil {
		t.Fatal(err)
	}
	if text, err := json.Marshal(list.Append(6, 10)); string(text) != "[4,5,6]" {
		t.Errorf("got %s, %v", text, err)
	}
}
