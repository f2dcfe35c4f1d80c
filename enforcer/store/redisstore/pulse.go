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
// The pulse lapses whenever a span as long as the timeout holds under half its beats. Its times are uptimes.
type pulse struct {
	interval time.Duration
	// recent has the last beats, the oldest first.
	recent [beatsPerTimeout / 2]time.Duration
	// due is when the pulse lapses if it does not beat.
	due    atomic.Int64
	lapses atomic.Uint64
}

func (p *pulse) start(timeout time.Duration) {
	p.interval = max(timeout/beatsPerTimeout, time.Millisecond)
	p.beat(0)
}

func (p *pulse) beat(now time.Duration) {
	if now > time.Duration(p.due.Load()) {
		p.lapses.Add(1)
	}
	p.recent[copy(p.recent[:], p.recent[1:])] = now
	p.due.Store(int64(p.recent[0] + beatsPerTimeout*p.interval))
}

// held reports whether the pulse has not lapsed since it had this many lapses.
func (p *pulse) held(lapses uint64, now time.Duration) bool {
	return now <= time.Duration(p.due.Load()) && p.lapses.Load() == lapses
}

func (s *Store) keepPulse() {
	for s.sleep(s.pulse.interval) {
		// A timer's goroutine jumps the scheduler's queue. A reader of a socket does not.
		runtime.Gosched()
		s.pulse.beat(s.uptime())
	}
}

func (s *Store) listenedSince(lapses uint64) bool { return s.pulse.held(lapses, s.uptime()) }
