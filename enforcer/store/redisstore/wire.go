package redisstore

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/weir-dev/weir/enforcer/store"
)

// A script call has one argument and one reply, both in the little-endian forms
// of Lua's struct library: B is a byte, I4 a uint32, d a float64. Parsing that
// costs Redis far less than an argument for each number.
//
//	request  deadline d, string keys I4, then transactions
//	txn      op B, charges I4, now d, then charges
//	charge   algorithm B, key I4, ban key I4 or 0, cost, count, period, capacity, maxDelay d
//	         a filter adds: length B, bits
//	         a penalty adds: after, within, ban, maxBan d
//	         an Undo adds: time, used, extra d
//	reply    server time d, keys replaced I4, then for each charge:
//	         flags B, time, used, extra, banned until d
//
// Keys are indexes into KEYS. Those that hold a state as a string come first, for one MGET.

const (
	replyHeaderBytes = 12
	replyChargeBytes = 33

	flagExceeded = 1
	flagNewBan   = 2
)

var (
	errSkipped  = errors.New("the charge reached Redis after its deadline")
	errBadReply = errors.New("malformed reply")
)

var order = binary.LittleEndian

type encoder struct {
	indexes map[string]uint32
	// keys has two for each charge: its own index, and its ban's.
	keys []uint32
}

func newEncoder() encoder { return encoder{indexes: map[string]uint32{}} }

// scriptArgs returns the command that runs jobs, which share a group.
func (e *encoder) scriptArgs(jobs []*job, deadline store.Micros) []any {
	script, needSource, charges := writingScript, false, 0
	if jobs[0].readOnly {
		script = readOnlyScript
	}
	for _, j := range jobs {
		needSource = needSource || j.needSource
		charges += len(j.Charges)
	}
	args := append(make([]any, 0, 4+charges), "evalsha", script.sha, nil)
	if needSource {
		args[0], args[1] = "eval", script.source
	}

	args, stringKeys := e.appendKeys(args, jobs)
	args[2] = len(args) - 3

	request := appendHeader(make([]byte, 0, 16+64*charges), deadline, stringKeys)
	keys := e.keys
	for _, j := range jobs {
		op := j.Op
		if j.readOnly {
			op = store.Peek
		}
		request = order.AppendUint32(append(request, byte(op)), uint32(len(j.Charges)))
		request = appendNumbers(request, int64(j.Now))
		for i := range j.Charges {
			request = appendCharge(request, &j.Charges[i], op, j.Now, keys[0], keys[1])
			keys = keys[2:]
		}
	}
	return append(args, request)
}

// appendKeys adds each distinct key to args, and fills e.keys.
func (e *encoder) appendKeys(args []any, jobs []*job) (_ []any, stringKeys int) {
	clear(e.indexes)
	index := func(key string) uint32 {
		n, ok := e.indexes[key]
		if !ok {
			n = uint32(len(e.indexes) + 1)
			e.indexes[key], args = n, append(args, key)
		}
		return n
	}

	e.keys = e.keys[:0]
	for _, j := range jobs {
		for i := range j.Charges {
			var key, banKey uint32
			c := &j.Charges[i]
			if c.Algorithm != store.SlidingLog && c.Algorithm != store.BloomFilter {
				key = index(c.Key)
			}
			if c.Penalty != nil {
				banKey = index(c.BanKey)
			}
			e.keys = append(e.keys, key, banKey)
		}
	}
	stringKeys = len(e.indexes)
	at := 0
	for _, j := range jobs {
		for i := range j.Charges {
			if e.keys[at] == 0 {
				e.keys[at] = index(j.Charges[i].Key)
			}
			at += 2
		}
	}
	return args, stringKeys
}

func appendHeader(request []byte, deadline store.Micros, stringKeys int) []byte {
	return order.AppendUint32(appendNumbers(request, int64(deadline)), uint32(stringKeys))
}

func appendCharge(request []byte, c *store.Charge, op store.Op, now store.Micros, key, banKey uint32) []byte {
	period := c.Period
	if c.Algorithm == store.ClockWindow || c.Algorithm == store.BloomFilter {
		period = max(c.End-now, 0)
	}
	request = order.AppendUint32(order.AppendUint32(append(request, byte(c.Algorithm)), key), banKey)
	request = appendNumbers(request, c.Cost, c.Count, int64(period), c.Capacity, int64(c.MaxDelay))
	if c.Algorithm == store.BloomFilter {
		request = append(request, byte(2*len(c.Bits)))
		for _, bit := range c.Bits {
			request = order.AppendUint16(request, bit)
		}
	}
	if p := c.Penalty; p != nil {
		request = appendNumbers(request, p.After, int64(p.Within), int64(p.Ban), int64(p.MaxBan))
	}
	if op == store.Undo {
		request = appendNumbers(request, int64(c.Time), c.Used, c.Extra)
	}
	return request
}

func appendNumbers(request []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		request = order.AppendUint64(request, math.Float64bits(float64(n)))
	}
	return request
}

func readNumber(reply []byte) int64 { return int64(math.Float64frombits(order.Uint64(reply))) }

type replyHeader struct {
	serverTime store.Micros
	replaced   uint32
}

// readReply sets the results of the jobs' charges.
func readReply(jobs []*job, reply []byte) (replyHeader, error) {
	size := replyHeaderBytes
	for _, j := range jobs {
		size += replyChargeBytes * len(j.Charges)
	}
	if len(reply) != size && len(reply) != replyHeaderBytes {
		return replyHeader{}, fmt.Errorf("%w: %d bytes, want %d", errBadReply, len(reply), size)
	}
	header := replyHeader{serverTime: store.Micros(readNumber(reply)), replaced: order.Uint32(reply[8:])}
	if reply = reply[replyHeaderBytes:]; len(reply) == 0 {
		return header, errSkipped
	}
	for _, j := range jobs {
		for i := range j.Charges {
			j.Charges[i].Result = store.Result{
				State:       store.State{Time: store.Micros(readNumber(reply[1:])), Used: readNumber(reply[9:]), Extra: readNumber(reply[17:])},
				Exceeded:    reply[0]&flagExceeded != 0,
				NewBan:      reply[0]&flagNewBan != 0,
				BannedUntil: store.Micros(readNumber(reply[25:])),
			}
			reply = reply[replyChargeBytes:]
		}
	}
	return header, nil
}

// incrementArgs returns the INCREX that does what the script would for a lone ClockWindow.
func incrementArgs(j *job) []any {
	c := &j.Charges[0]
	lifetime := int64(max(c.End-j.Now, 0)+store.Grace) / 1000
	if c.Cost == 1 {
		return []any{"increx", c.Key, "ubound", c.Count, "px", lifetime, "enx"}
	}
	return []any{"increx", c.Key, "byint", c.Cost, "ubound", c.Count, "px", lifetime, "enx"}
}

// readIncrement takes INCREX's reply: the value, and how much was added.
func readIncrement(j *job, reply []int64) error {
	if len(reply) != 2 {
		return unavailable(fmt.Errorf("%w: %d numbers, want 2", errBadReply, len(reply)))
	}
	j.Charges[0].Result = store.Result{State: store.State{Time: j.Now, Used: reply[0]}, Exceeded: reply[1] == 0}
	return nil
}
