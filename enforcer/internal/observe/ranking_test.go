package observe

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/enforcer/internal/plan"
	"github.com/weir-dev/weir/enforcer/internal/sketch"
	"github.com/weir-dev/weir/internal/keyspace"
	"github.com/weir-dev/weir/internal/ruleset"
	"github.com/weir-dev/weir/internal/testenv"
)

func TestTheTenHeaviestOfAMillionOnThreeEnforcers(t *testing.T) {
	var spec v1alpha1.RateLimitPolicySpec
	if err := yaml.Unmarshal([]byte("{identity: [{attribute: user}], limits: [{name: l, algorithm: FixedWindow, rate: 1/h}]}"), &spec); err != nil {
		t.Fatal(err)
	}
	rules, err := plan.Compile(&ruleset.Set{Namespace: "a", Policies: []ruleset.Entry{{Name: "p", Spec: spec}}}, "weir", nil)
	if err != nil {
		t.Fatal(err)
	}
	// Each of a million asks once. Among them a hundred ask more: user-0 1,000 times, user-1 991 times, and so on.
	const million, heavy = 1_000_000, 100
	times := func(n int) int64 { return int64(1000 - 9*n) }
	var senders []int32
	for n := range million {
		senders = append(senders, int32(n))
	}
	for n := range heavy {
		for range times(n) - 1 {
			senders = append(senders, int32(n))
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	random.Shuffle(len(senders), func(i, j int) { senders[i], senders[j] = senders[j], senders[i] })

	span := sketch.Span{First: 180_000_000, Last: 180_000_000 + sketch.Steps}
	before := testenv.LiveHeap()
	var tops [3]*NamespaceTop
	for i := range tops {
		tops[i] = NewNamespaceTop(new(sketch.Sketch), rules, nil)
	}
	var salt keyspace.Salt
	for i, n := range senders {
		r := sketch.Request{Source: rules.Policies[0].Limits[0].SourceID(0), Value: "user-" + strconv.Itoa(int(n))}
		id := salt.Hash(r.Value)
		r.Hash = id.Short()
		tops[random.IntN(3)].tallies[0].Add(&r, span.First+sketch.Step(i*6/len(senders)))
	}
	if each := (testenv.LiveHeap() - before) / 3; each > 16<<20 {
		t.Errorf("an enforcer takes %d bytes", each)
	}
	runtime.KeepAlive(senders)

	var rankings []Ranking
	for _, top := range tops {
		rankings = append(rankings, top.Rank("", span, 50))
	}
	rows, denied := Merge(rankings, span, 10)
	if len(rows) != 10 || len(denied) != 0 {
		t.Fatalf("%d rows by requests, and %d by denials", len(rows), len(denied))
	}
	for n, row := range rows {
		t.Log(row.Value, row.Requests, row.Error)
		if row.Value != fmt.Sprint("user-", n) || row.Requests > times(n) || row.Requests+row.Error < times(n) || row.Error > 100 {
			t.Errorf("row %d is %s, with %d of %d requests, within %d", n, row.Value, row.Requests, times(n), row.Error)
		}
	}
}

func TestARowThatAnEnforcerLeftOutHasThatInItsError(t *testing.T) {
	row := func(id byte, requests, bound int64) Row {
		return Row{Policy: "p", Hash: keyspace.Hash{id}, Requests: requests, Error: bound}
	}
	rows, _ := Merge([]Ranking{
		{Rows: []Row{row(1, 50, 1), row(2, 40, 0)}, Unseen: map[string]int64{"p": 5}},
		{Rows: []Row{row(2, 30, 2)}, Unseen: map[string]int64{"p": 7}},
	}, sketch.Span{Last: 1}, 10)
	if got := fmt.Sprint(rows[0].Requests, rows[0].Error, rows[1].Requests, rows[1].Error); got != "70 2 50 8" {
		t.Errorf("got %s", got)
	}
}
