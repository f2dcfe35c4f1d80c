package redisstore

import (
	"sync"
	"sync/atomic"

	"github.com/weir-dev/weir/enforcer/store"
)

// job is a transaction on its way through a lane. It holds a copy, since the
// caller may give up and reuse its own while the batch is still in flight.
type job struct {
	store.Txn
	lane *lane
	// settled is won by the lane, which then signals done, or by a caller that gives up.
	settled atomic.Bool
	done    chan struct{}
	// These are the lane's count of answers, and the pulse's of lapses, when the job was queued.
	answersBefore, lapsesBefore uint64

	// next links the jobs of one INCREX.
	next *job

	// The rest says how to send the job again, after Redis refused to run it.
	attempts   int
	needScript bool
	needSource bool
	// alone keeps a key that an ACL forbids from failing the other jobs of its call.
	alone bool
	// readOnly judges the job on a Redis that is too full to write.
	readOnly bool
}

var jobs = sync.Pool{New: func() any { return &job{done: make(chan struct{}, 1)} }}

func newJob(txn *store.Txn, l *lane) *job {
	j := jobs.Get().(*job) //nolint:forcetypeassert // The pool holds nothing else.
	room := j.Charges[:0]
	*j = job{Txn: *txn, lane: l, done: j.done, answersBefore: l.answers.Load(), lapsesBefore: l.store.pulse.lapses.Load()}
	j.Charges = append(room, txn.Charges...) //nolint:gocritic // The copy goes into the recycled array.
	return j
}

// finish hands the job back, unless its caller has given up. The lane must not touch it afterwards.
func (j *job) finish(err error) {
	j.Err = err
	if j.settled.CompareAndSwap(false, true) {
		j.done <- struct{}{}
	}
}

// wanted reports whether the job should still be sent.
func (j *job) wanted() bool { return j.Op == store.Undo || !j.settled.Load() }

func (j *job) tag() string { return store.Tag(j.Charges[0].Key) }

// collect copies out the outcome of a finished job, and recycles it.
func (j *job) collect(txn *store.Txn) {
	if txn.Err = j.Err; txn.Err == nil {
		for i := range txn.Charges {
			txn.Charges[i].Result = j.Charges[i].Result
		}
	}
	jobs.Put(j)
}
