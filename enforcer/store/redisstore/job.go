package redisstore

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-dev/weir/internal/keyspace"
	"github.com/weir-dev/weir/internal/store"
)

// job is a transaction on its way to Redis. It holds a copy of the transaction,
// since the caller may give up and reuse the original while the batch is in flight.
type job struct {
	store.Txn
	queue *nodeQueue
	work  int
	// deadline is an uptime. The sender and the deadline timer race to set it to 0, and the winner sends on finished.
	deadline atomic.Int64
	finished chan bool
	// lastCall is the uptime after which a costly job is not worth sending. Under overload it would be
	// answered too late and then be undone, and so would every job behind it.
	lastCall time.Duration
	// These are the node's count of answers and the process's count of stalls when the job was queued.
	answersBefore, stallsBefore uint64

	// late holds the flags answeredLate and unwanted. Whoever sets the second of them queues the Undo.
	late atomic.Uint32

	// next links the jobs of one INCREX.
	next *job
	resend
}

const (
	answeredLate = 1 << iota
	unwanted
)

// resend says how to send a job again, after Redis refused to run it.
type resend struct {
	attempts   int
	needScript bool
	needSource bool
	// alone gives the job a call of its own, so that a key that an ACL forbids fails no other job.
	alone bool
	// readOnly runs the job as a Peek, because Redis is too full to write.
	readOnly bool
}

var jobs = sync.Pool{New: func() any { return &job{finished: make(chan bool, 1)} }}

func newJob(txn *store.Txn, q *nodeQueue, deadline time.Duration) *job {
	j := jobs.Get().(*job) //nolint:forcetypeassert // The pool holds nothing else.
	// The job is not overwritten whole, because the deadline timer may still read the deadline of its last use.
	charges := append(j.Charges[:0], txn.Charges...) //nolint:gocritic // The copy goes into the recycled array.
	j.Txn, j.queue, j.resend = *txn, q, resend{}
	j.Charges, j.answersBefore, j.stallsBefore = charges, q.answers.Load(), q.store.detector.stalls.Load()
	j.deadline.Store(int64(deadline))
	j.lastCall = 0
	return j
}

// finish hands the job back, unless its caller has given up. The sender must not touch it afterwards.
func (j *job) finish(err error) {
	j.Err = err
	if j.deadline.Swap(0) != 0 {
		j.finished <- true
	} else if err == nil && j.late.Or(answeredLate) == unwanted {
		j.queueUndo()
	}
}

// Undo implements store.Pending. A job whose caller has given up is never recycled, so the caller can keep it.
func (j *job) Undo() {
	if j.late.Or(unwanted) == answeredLate {
		j.queueUndo()
	}
}

// queueUndo reverses the charges of a job that was answered late. The Undo goes with the next batch, and nobody
// waits for it. It is not undone in its turn, so a slow Redis gets at most two transactions for each charge.
func (j *job) queueUndo() {
	if !j.Charged() {
		return
	}
	undo := store.Txn{Op: store.Undo, Now: j.Now, Namespace: j.Namespace}
	for i := range j.Charges {
		if c := &j.Charges[i]; c.Reversible() {
			undo.Charges = append(undo.Charges, c.Reversal())
		}
	}
	if len(undo.Charges) > 0 {
		j.queue.sendUndo(newJob(&undo, j.queue, 0))
	}
}

// keepIfUndo has a copy of an Undo sent once the node answers. The job itself is about to fail, and Redis has not run it.
func (j *job) keepIfUndo() {
	if j.Op != store.Undo || j.attempts >= maxAttempts {
		return
	}
	again := newJob(&j.Txn, j.queue, 0)
	again.attempts = j.attempts + 1
	j.queue.sendUndo(again)
}

// expire tells the caller to give up, if the job still has this deadline. The job stays in its queue or batch.
func (j *job) expire(deadline time.Duration) {
	if j.deadline.CompareAndSwap(int64(deadline), 0) {
		j.finished <- false
	}
}

func (j *job) awaited() bool { return j.deadline.Load() != 0 }

// shouldSend reports whether the job is still worth sending.
func (j *job) shouldSend() bool { return outlivesCaller(j.Op) || j.awaited() }

// missedLastCall reports whether a costly job has spent half of its time in the queue.
func (j *job) missedLastCall() bool {
	return j.work >= costlyWork && j.lastCall != 0 && j.queue.store.uptime() > j.lastCall
}

// outlivesCaller reports whether an operation is sent even if nobody waits for it. These follow from a request's answer.
func outlivesCaller(op store.Op) bool { return op == store.Undo || op == store.Strike }

// sentOp is the operation that the script runs.
func (j *job) sentOp() store.Op {
	if j.readOnly {
		return store.Peek
	}
	return j.Op
}

// refunds reports whether the script runs a charge as a refund.
func (j *job) refunds(charge int) bool {
	return j.sentOp() == store.Adjust && j.Charges[charge].Cost < 0
}

func (j *job) tag() string { return keyspace.Tag(j.Charges[0].Key) }

// collect copies out the outcome of a finished job, and recycles it.
func (j *job) collect(txn *store.Txn) {
	if txn.Err = j.Err; txn.Err == nil {
		for i := range txn.Charges {
			txn.Charges[i].Result = j.Charges[i].Result
		}
	}
	jobs.Put(j)
}
