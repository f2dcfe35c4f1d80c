package redisstore

import (
	"runtime"
	"time"
)

// The pulse counts the time in which this process could have heard from Redis. One
// that is throttled, suspended or swamped sees its waits time out while the replies
// lie unread. That is overload, and must not be taken for an outage.

const beatsPerTimeout = 10

func (s *Store) keepPulse() {
	for s.sleep(max(s.options.Timeout/beatsPerTimeout, time.Millisecond)) {
		// A timer's goroutine jumps the scheduler's queue. A reader of a socket does not.
		runtime.Gosched()
		s.beats.Add(1)
	}
}

// listenedSince reports whether the process has run for half the timeout since this count of beats.
func (s *Store) listenedSince(beats int64) bool {
	return s.beats.Load()-beats >= beatsPerTimeout/2
}
