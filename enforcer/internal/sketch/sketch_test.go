package sketch

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/weir-dev/weir/internal/keyspace"
	"github.com/weir-dev/weir/internal/testenv"
)

const start Step = 180_000_000

func hashOf(n int) (h keyspace.Hash) {
	source := rand.NewPCG(uint64(n), 7)
	binary.LittleEndian.PutUint64(h[:], source.Uint64())
	binary.LittleEndian.PutUint32(h[8:], uint32(source.Uint64()))
	return h
}

func read(t *Tally, span Span) (entries map[keyspace.Hash]Entry, unseen int64, blind bool) {
	entries = map[keyspace.Hash]Entry{}
	unseen, blind = t.Read(span, func(e *Entry) { entries[e.Identity().Hash] = *e })
	return entries, unseen, blind
}

func flood(t *Tally, identities int, value string, now Step) {
	for n := range identities {
		t.Add(&Request{Hash: hashOf(-1 - n), Value: value, Denied: true}, now)
	}
}

func TestEveryCountIsWithinItsError(t *testing.T) {
	random, s := rand.New(rand.NewPCG(1, 2)), new(Sketch)
	tally, zipf := s.NewTally("a"), rand.NewZipf(random, 1.05, 1, 1<<20)
	const steps = 40
	span := Span{start + steps - 1 - Steps, start + steps - 1}
	requests, denied := map[keyspace.Hash]int64{}, map[keyspace.Hash]int64{}
	for now := start; now <= span.Last; now++ {
		if now%7 == 0 {
			// As when neighbors need the room.
			s.resize(tally, 16)
			tally.refusedIn.Store(now)
		}
		for range 3000 {
			// Who is heavy changes now and then.
			r := Request{Hash: hashOf(int(zipf.Uint64()) + int(now/9)*5), Denied: random.IntN(4) == 0}
			if tally.Add(&r, now); now >= span.First {
				requests[r.Hash]++
				denied[r.Hash] += r.count().denied()
			}
		}
	}
	entries, unseen, _ := read(tally, span)
	inexact := 0
	for hash, want := range requests {
		e, found := entries[hash]
		if !found {
			e.Error = unseen
		}
		if e.Requests > want || e.Requests+e.Error < want || e.Denied > denied[hash] || e.Denied+e.Error < denied[hash] {
			t.Fatalf("%d requests with %d denied are counted as %d and %d, within %d", want, denied[hash], e.Requests, e.Denied, e.Error)
		}
		if found && e.Requests != want {
			inexact++
		}
	}
	if inexact == 0 || unseen > 2000 {
		t.Errorf("%d counts are inexact, and an identity with no slot may have %d of 93,000 requests", inexact, unseen)
	}
}

func TestFewIdentitiesAreCountedExactlyByManyGoroutines(t *testing.T) {
	tally := new(Sketch).NewTally("a")
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for i := range 10_000 {
				tally.Add(&Request{Hash: hashOf(i % 1000), Denied: i < 2000}, start+Step(i/2500))
			}
		})
	}
	wg.Wait()
	entries, unseen, _ := read(tally, Span{start, start + 3})
	for n := range 1000 {
		if e := entries[hashOf(n)]; e.Requests != 40 || e.Denied != 8 || e.Error != 0 || unseen != 0 {
			t.Fatalf("identity %d: %+v, unseen %d", n, e, unseen)
		}
	}
}

func TestCountsAgeButNamesStay(t *testing.T) {
	tally, r := new(Sketch).NewTally("a"), &Request{Hash: hashOf(1), Value: "alice"}
	for _, now := range []Step{start, start + 2, start + 1, start + ring} {
		tally.Add(r, now)
	}
	tally.Read(Span{start + 1, start + ring}, func(e *Entry) {
		if series, _ := e.Series(); e.Requests != 3 || series[1] != 2 || series[Steps] != 1 {
			t.Errorf("%d requests: %v", e.Requests, series)
		}
	})
	entries, _, _ := read(tally, Span{start + 100, start + 130})
	if found, _ := tally.Find(r.Hash); len(entries) != 0 || found.Value != "alice" {
		t.Errorf("later: %v, and the name %q", entries, found.Value)
	}
	tally.Add(r, start-1000)
	if entries, _, _ := read(tally, Span{start - 1000, start - 1000}); entries[r.Hash].Requests != 1 {
		t.Errorf("after the clock was set back: %v", entries)
	}
}

func TestMemoryIsBounded(t *testing.T) {
	long := strings.Repeat("x", 64<<10)
	for namespaces, identities := range map[int]int{6: 15_000, 5000: 10} {
		before, s := testenv.LiveHeap(), new(Sketch)
		var last *Tally
		for n := range namespaces {
			last = s.NewTally(fmt.Sprint(n))
			flood(last, identities, long, start)
		}
		if grown := testenv.LiveHeap() - before; grown > 15<<20 || grown < 8<<20 {
			t.Errorf("%d namespaces take %d bytes", namespaces, grown)
		}
		if _, _, blind := read(last, Span{start, start}); blind != (namespaces > budget) {
			t.Errorf("the last of %d namespaces: blind = %v", namespaces, blind)
		}
		// Once the others are idle there is room again.
		flood(last, 1, "", start+ring)
		if entries, _, blind := read(last, Span{start + 1, start + ring}); blind || len(entries) != 1 {
			t.Errorf("later: blind = %v, with %d entries", blind, len(entries))
		}
	}
}

func TestAFloodHidesNoNeighbor(t *testing.T) {
	s := new(Sketch)
	early, late := s.NewTally("early"), s.NewTally("late")
	quiet := func(tally *Tally) {
		for n := range 300 {
			tally.Add(&Request{Hash: hashOf(n)}, start)
		}
	}
	quiet(early)
	for range 6 {
		flood(s.NewTally("noisy"), 15_000, "", start)
	}
	for range budget - s.used + 10 {
		flood(s.NewTally("noisy"), 1, "", start)
	}
	if s.used < budget-maxSets/2 {
		t.Fatalf("the flood holds only %d sets", s.used)
	}
	quiet(late)
	for _, tally := range []*Tally{early, late} {
		if entries, unseen, blind := read(tally, Span{start, start}); len(entries) != 300 || unseen != 0 || blind {
			t.Errorf("%s has %d of 300 identities, unseen %d, blind %v", tally.namespace, len(entries), unseen, blind)
		}
	}
}

func BenchmarkAdd(b *testing.B) {
	for _, identities := range []int{1, 1000, 100_000, 1 << 20} {
		b.Run(fmt.Sprint(identities), func(b *testing.B) {
			tally, random := new(Sketch).NewTally("a"), rand.New(rand.NewPCG(1, 2))
			r := Request{Value: "203.0.113.5"}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				r.Hash = hashOf(random.IntN(identities))
				// A step is a million requests, as at 100,000 a second.
				tally.Add(&r, start+Step(i>>20))
			}
		})
	}
}
