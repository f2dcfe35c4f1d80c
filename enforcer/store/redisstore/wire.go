package redisstore

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/weir-dev/weir/internal/algorithm"
	"github.com/weir-dev/weir/internal/chrono"
	"github.com/weir-dev/weir/internal/store"
)

// A script call has two arguments and one reply, in the little-endian forms of
// Lua's struct library: B is a byte, H and I are unsigned integers of two and four bytes,
// and d is a float64. Redis parses that far faster than an argument for each number.
//
//	request  earliest d, deadline d, string keys I, then the charges of each transaction
//	charge   op B, charges that follow in its transaction I, limit I, key I, cost d, now d
//	         a filter adds: hashes B, and a bit H for each
//	         a set adds: members B, and the bytes of each
//	         a Grant adds: mixed rates B
//	         an Undo adds: time, used, extra d
//	         a penalty adds: ban key I
//	         a record adds: record key I, reset key I or 0
//	limits   for each: algorithm B, count, period or end, capacity, maxDelay d, after B or 0, has a record B
//	         a penalty adds: within, ban, maxBan d
//	         a record adds: hold, keep d
//	reply    server time d, keys replaced d, then for each charge:
//	         a refund begins with: refunded d
//	         all but a Settle have: time, negated if it is exceeded, used, extra d
//	         a penalty adds: banned until, negated if the ban is new, d
//	         a record adds: open until plus one, negated if it was open or kept, d
//
// A charge gives its limit as a position in the second argument, and its key as an index into the
// call's keys. The keys that hold a state as a string come first, so that one MGET reads them all.

const (
	numberBytes      = 8
	replyHeaderBytes = 2 * numberBytes
	// firstKey is the position of the first key in EVALSHA. go-redis picks the node by it, even if the call declares no keys.
	firstKey = 3
)

var (
	errSkipped  = errors.New("by Redis's clock, the charge arrived too late or too early")
	errBadReply = errors.New("malformed reply")
)

var order = binary.LittleEndian

// arrivalWindow is the span, by the node's clock, in which the script may run a call. The zero value allows any time.
type arrivalWindow struct{ earliest, deadline chrono.Micros }

// encoder builds commands. They share its buffers, so they are valid only until the next reset.
type encoder struct {
	scripts *scriptCache
	// args holds the arguments of all the commands. Many are pointers, because putting a value in an interface allocates.
	args    []any
	indexes map[string]uint32
	// keys has an element for each charge.
	keys []chargeKeys
	// limits is the second argument, and positions says where each limit is in it.
	limits    []byte
	positions map[sentLimit]uint32
	// withSources makes each script's first call in a pipeline carry its source, so that no NOSCRIPT costs
	// a round trip. sourcesSent lists the scripts that have had that call.
	withSources bool
	sourcesSent []script
}

type sentLimit struct {
	algorithm.Limit
	penalty *algorithm.Penalty
	// hold and keep are those of the charge's record, if recorded is set.
	recorded   bool
	hold, keep chrono.Micros
}

// chargeKeys are indexes into a call's keys, or 0.
type chargeKeys struct{ counter, ban, record, reset uint32 }

func newEncoder(scripts *scriptCache) encoder {
	return encoder{scripts: scripts, indexes: map[string]uint32{}, positions: map[sentLimit]uint32{}}
}

func (e *encoder) reset(withSources bool) {
	e.withSources, e.sourcesSent = withSources, e.sourcesSent[:0]
	clear(e.args)
	e.args = e.args[:0]
}

// script returns the command that makes a call.
func (e *encoder) script(ctx context.Context, call *scriptCall, due arrivalWindow) *redis.StringCmd {
	jobs := call.jobs
	needSource, charges := false, 0
	for _, j := range jobs {
		needSource = needSource || j.needSource
		charges += len(j.Charges)
	}
	assembly := scriptFor(jobs)
	assembly.noCrossSlotFlag = e.scripts.noCrossSlotFlag.Load()
	if e.withSources && !slices.Contains(e.sourcesSent, assembly) {
		needSource, e.sourcesSent = true, append(e.sourcesSent, assembly)
	}
	name, script := e.scripts.command(assembly, needSource)
	start := len(e.args)
	e.args = append(e.args, name, script, 0)
	stringKeys := e.addKeys(jobs)
	if !call.spansSlots {
		e.args[start+firstKey-1] = len(e.indexes)
	}

	request, keys := appendHeader(make([]byte, 0, 24+32*charges), due, stringKeys), e.keys
	e.limits = nil
	clear(e.positions)
	for _, j := range jobs {
		for i := range j.Charges {
			request, keys = e.appendCharge(request, j, i, keys[0]), keys[1:]
		}
	}
	e.args = append(e.args, request, e.limits)
	command := redis.NewStringCmd(ctx, e.args[start:]...)
	command.SetFirstKeyPos(firstKey)
	return command
}

// addKeys adds each distinct key to e.args, and fills e.keys.
func (e *encoder) addKeys(jobs []*job) (stringKeys int) {
	clear(e.indexes)
	index := func(key *string) uint32 {
		n, ok := e.indexes[*key]
		if !ok {
			n = uint32(len(e.indexes) + 1)
			e.indexes[*key], e.args = n, append(e.args, key)
		}
		return n
	}

	e.keys = e.keys[:0]
	for _, j := range jobs {
		for i := range j.Charges {
			var keys chargeKeys
			c := &j.Charges[i]
			if !c.Algorithm.Traits().InPlace {
				keys.counter = index(&c.Key)
			}
			if c.Penalty != nil {
				keys.ban = index(&c.BanKey)
			}
			if c.Record != nil {
				keys.record = index(&c.Record.Key)
				if c.Record.ResetKey != "" {
					keys.reset = index(&c.Record.ResetKey)
				}
			}
			e.keys = append(e.keys, keys)
		}
	}
	stringKeys = len(e.indexes)
	at := 0
	for _, j := range jobs {
		for i := range j.Charges {
			if e.keys[at].counter == 0 {
				e.keys[at].counter = index(&j.Charges[i].Key)
			}
			at++
		}
	}
	return stringKeys
}

func appendHeader(request []byte, due arrivalWindow, stringKeys int) []byte {
	return order.AppendUint32(appendNumbers(request, int64(due.earliest), int64(due.deadline)), uint32(stringKeys))
}

func (e *encoder) appendCharge(request []byte, j *job, i int, keys chargeKeys) []byte {
	c, op := &j.Charges[i], j.sentOp()
	request = order.AppendUint32(append(request, byte(op)), uint32(len(j.Charges)-i-1))
	request = order.AppendUint32(order.AppendUint32(request, e.limit(c)), keys.counter)
	request = appendNumbers(request, c.Cost, int64(j.Now))
	if c.Algorithm.Traits().Filtered {
		request = append(request, byte(len(c.Bits)))
		for _, bit := range c.Bits {
			request = order.AppendUint16(request, bit)
		}
	}
	if c.Algorithm.Traits().Set {
		request = append(append(request, byte(len(c.Members)/algorithm.MemberBytes)), c.Members...)
	}
	switch {
	case op == store.Undo:
		request = appendNumbers(request, int64(c.Time), c.Used, c.Extra)
	case op == store.Grant && c.MixedRates:
		request = append(request, 1)
	case op == store.Grant:
		request = append(request, 0)
	}
	if c.Penalty != nil {
		request = order.AppendUint32(request, keys.ban)
	}
	if c.Record != nil {
		request = order.AppendUint32(order.AppendUint32(request, keys.record), keys.reset)
	}
	return request
}

// limit returns the position of a charge's limit, which it adds if it is new.
func (e *encoder) limit(c *store.Charge) uint32 {
	l := sentLimit{Limit: c.Limit, penalty: c.Penalty}
	if c.Record != nil {
		l.recorded, l.hold, l.keep = true, c.Record.Hold, c.Record.Keep
	}
	if traits := l.Algorithm.Traits(); traits.KeyPerWindow || traits.Billed {
		l.Period = c.End
	}
	position, ok := e.positions[l]
	if ok {
		return position
	}
	position = uint32(len(e.limits) + 1)
	e.positions[l] = position
	e.limits = appendNumbers(append(e.limits, byte(l.Algorithm)), l.Count, int64(l.Period), l.Capacity, int64(l.MaxDelay))
	flags := len(e.limits)
	e.limits = append(e.limits, 0, 0)
	if p := l.penalty; p != nil {
		e.limits[flags] = byte(p.After)
		e.limits = appendNumbers(e.limits, int64(p.Within), int64(p.Ban), int64(p.MaxBan))
	}
	if l.recorded {
		e.limits[flags+1] = 1
		e.limits = appendNumbers(e.limits, int64(l.hold), int64(l.keep))
	}
	return position
}

func appendNumbers(request []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		request = order.AppendUint64(request, math.Float64bits(float64(n)))
	}
	return request
}

type replyHeader struct {
	serverTime chrono.Micros
	replaced   int64
}

// readReply sets the results of the jobs' charges.
func readReply(jobs []*job, reply []byte) (replyHeader, error) {
	size := replyHeaderBytes
	for _, j := range jobs {
		for i := range j.Charges {
			if j.sentOp() != store.Settle {
				size += 3 * numberBytes
			}
			if j.refunds(i) {
				size += numberBytes
			}
			if j.Charges[i].Penalty != nil {
				size += numberBytes
			}
			if j.Charges[i].Record != nil {
				size += numberBytes
			}
		}
	}
	if len(reply) != size && len(reply) != replyHeaderBytes {
		return replyHeader{}, fmt.Errorf("%w: %d bytes, want %d", errBadReply, len(reply), size)
	}
	next := func() (n int64) {
		n, reply = int64(math.Float64frombits(order.Uint64(reply))), reply[numberBytes:]
		return n
	}
	flagged := func() (_ chrono.Micros, negated bool) {
		n := next()
		return chrono.Micros(max(n, -n)), n < 0
	}

	header := replyHeader{serverTime: chrono.Micros(next()), replaced: next()}
	if len(reply) == 0 {
		return header, errSkipped
	}
	for _, j := range jobs {
		for i := range j.Charges {
			var r store.Result
			if j.refunds(i) {
				r.Refunded = next()
			}
			if j.sentOp() != store.Settle {
				r.Time, r.Exceeded = flagged()
				r.Used, r.Extra = next(), next()
			}
			if j.Charges[i].Penalty != nil {
				r.BannedUntil, r.NewBan = flagged()
			}
			if j.Charges[i].Record != nil {
				r.OpenUntil, r.Recorded = flagged()
				r.OpenUntil--
			}
			j.Charges[i].Result = r
		}
	}
	return header, nil
}

// increment returns the INCREX that does to a ClockWindow what the script would.
func (e *encoder) increment(ctx context.Context, inc *increment) *redis.IntSliceCmd {
	c, start := &inc.latest.Charges[0], len(e.args)
	e.args = append(e.args, "increx", &c.Key, "ubound", &c.Count, "px", &inc.lifetime, "enx")
	if inc.cost != 1 {
		e.args = append(e.args, "byint", &inc.cost)
	}
	return redis.NewIntSliceCmd(ctx, e.args[start:]...)
}

// readIncrement parses INCREX's reply, which is the counter's value and how much was added.
func readIncrement(command *redis.IntSliceCmd) (used int64, added bool, err error) {
	reply, err := command.Result()
	if err != nil {
		return 0, false, err
	}
	if len(reply) != 2 {
		return 0, false, fmt.Errorf("%w: %d numbers, want 2", errBadReply, len(reply))
	}
	return reply[0], reply[1] != 0, nil
}
