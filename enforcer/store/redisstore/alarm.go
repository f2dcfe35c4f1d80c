package redisstore

import (
	"math"
	"time"
)

// A timer for each decision would cost as much as matching it. So a lane has one
// alarm, set for its earliest deadline, and a caller only waits to be told.

const (
	// maxAlarm bounds the list of waiters, which only the alarm prunes.
	maxAlarm = 50 * time.Millisecond
	// minAlarm lets the deadlines that fall close together share one pass over that list.
	minAlarm = 500 * time.Microsecond

	never = time.Duration(math.MaxInt64)
)

// waiter is one use of a job. If their deadlines differ, that use is over.
type waiter struct {
	job      *job
	deadline time.Duration
}

// watch has the alarm end a job at its deadline. The lane must be locked.
func (l *lane) watch(j *job) {
	w := waiter{j, time.Duration(j.deadline.Load())}
	if w.deadline == 0 {
		// It is being queued again, and has just expired.
		return
	}
	if l.waiters = append(l.waiters, w); w.deadline < l.alarmAt {
		l.setAlarm(w.deadline)
	}
}

func (l *lane) setAlarm(at time.Duration) {
	now := l.store.uptime()
	l.alarmAt = min(at, now+maxAlarm)
	l.alarm.Reset(l.alarmAt - now)
}

// ring ends the jobs that are overdue.
func (l *lane) ring() {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, next, kept := l.store.uptime(), never, l.waiters[:0]
	for _, w := range l.waiters {
		switch {
		case w.job.deadline.Load() != int64(w.deadline):
		case w.deadline <= now:
			w.job.expire(w.deadline)
		default:
			next, kept = min(next, w.deadline), append(kept, w)
		}
	}
	clear(l.waiters[len(kept):])
	if l.waiters, l.alarmAt = kept, never; next != never {
		l.setAlarm(max(next, now+minAlarm))
	}
}
