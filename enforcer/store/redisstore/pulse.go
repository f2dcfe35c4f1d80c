package redisstore

import (
	"runtime"
	"sync/atomic"
	"time"
)

const beatsPerTimeout = 10

// pulse tells whether this process could have heard from Redis. One that is
// throttled, suspended or swamped sees its waits time out while the replies lie
// unread. That is overload, and must not be taken for an outage.
//
// The pulse lapses whenever a span as long as the timeout holds under half its beats.
type pulse struct {
	started  time.Time
	interval time.Duration
	// due is when the pulse lapses if it does not beat, as a time since started.
	due    atomic.Int64
	lapses atomic.Uint64
}

func (p *pulse) start(timeout time.Duration) {
	p.started, p.interval = time.Now(), max(timeout/beatsPerTimeout, time.Millisecond)
	p.due.Store(int64(beatsPerTimeout * p.interval))
}

func (s *Store) keepPulse() {
	p := &s.pulse
	var recent [beatsPerTimeout / 2]time.Duration
	for i := 0; s.sleep(p.interval); i++ {
		// A timer's goroutine jumps the scheduler's queue. A reader of a socket does not.
		runtime.Gosched()
		if p.overdue() {
			p.lapses.Add(1)
		}
		recent[i%len(recent)] = time.Since(p.started)
		p.due.Store(int64(recent[(i+1)%len(recent)] + beatsPerTimeout*p.interval))
	}
}

func (p *pulse) overdue() bool { return time.Since(p.started) > time.Duration(p.due.Load()) }

// steadySince reports whether the pulse has held since it had this many lapses.
func (p *pulse) steadySince(lapses uint64) bool { return !p.overdue() && p.lapses.Load() == lapses }
