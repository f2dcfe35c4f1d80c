package redisstore

import (
	"embed"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/weir-dev/weir/internal/algorithm"
	"github.com/weir-dev/weir/internal/chrono"
	"github.com/weir-dev/weir/internal/store"
)

// Redis runs a script from its top on every call, and defining a function costs it about as much as
// using one. So a call's script is assembled from only the files that its charges need.

//go:embed lua
var luaFiles embed.FS

// script identifies one assembly of the Lua files.
type script struct {
	// algorithms has a bit for every possible ID.
	algorithms [4]uint64
	penalty    bool
	record     bool
	readOnly   bool
	// noCrossSlotFlag is for a server that does not know that flag.
	noCrossSlotFlag bool
	// checksRights adds rights.lua.
	checksRights bool
}

// scriptFor returns the smallest script that can run the jobs of one call.
func scriptFor(jobs []*job) script {
	s := script{readOnly: jobs[0].readOnly, checksRights: jobs[0].alone}
	for _, j := range jobs {
		for i := range j.Charges {
			s.add(&j.Charges[i])
		}
	}
	return s
}

func (s *script) add(c *store.Charge) {
	s.algorithms[c.Algorithm/64] |= 1 << (c.Algorithm % 64)
	s.penalty = s.penalty || c.Penalty != nil
	s.record = s.record || c.Record != nil
	s.checksRights = s.checksRights || c.Algorithm.Traits().InPlace
}

func (s script) uses(id algorithm.ID) bool { return s.algorithms[id/64]&(1<<(id%64)) != 0 }

func (s script) source() string {
	lua := loadLua()
	// A shebang makes Redis refuse a writing script before it starts, if memory is full or the
	// node is a replica. Without one the script would fail half-way. slots.go explains the flag.
	parts := []string{"#!lua flags=allow-cross-slot-keys\n", lua.state}
	if s.readOnly {
		parts[0] = "#!lua flags=no-writes\n"
	} else if s.noCrossSlotFlag {
		parts[0] = "#!lua\n"
	}
	for id := range algorithm.All() {
		if s.uses(id) && !slices.Contains(parts, lua.transitions[id]) {
			parts = append(parts, lua.transitions[id])
		}
	}
	if s.penalty {
		parts = append(parts, lua.penalty)
	}
	if s.record {
		parts = append(parts, lua.record)
	}
	if s.checksRights {
		parts = append(parts, lua.rights)
	}
	return strings.Join(append(parts, lua.clock, lua.transaction, lua.batch), "")
}

// scriptCache remembers which scripts a node has been sent.
type scriptCache struct {
	mu     sync.Mutex
	hashes map[script]string
	// noCrossSlotFlag means that the node has refused that flag.
	noCrossSlotFlag atomic.Bool
}

// command returns the first two words of a call to a script. A script's first call
// carries its source, which saves the round trip that a NOSCRIPT error would cost.
func (c *scriptCache) command(s script, needSource bool) (name, argument string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	hash, sent := c.hashes[s]
	if sent && !needSource {
		return "evalsha", hash
	}
	source := s.source()
	if !sent {
		c.hashes[s] = redis.NewScript(source).Hash()
	}
	return "eval", source
}

// luaSources holds the text of the Lua files, with their constants filled in.
type luaSources struct {
	state, penalty, record, rights, clock, transaction, batch string
	// transitions maps an algorithm to the file in lua/algorithms that registers it.
	transitions map[algorithm.ID]string
}

var loadLua = sync.OnceValue(func() *luaSources {
	lua := &luaSources{
		state: readLua("lua/state.lua"), penalty: readLua("lua/penalty.lua"), record: readLua("lua/record.lua"), rights: readLua("lua/rights.lua"),
		clock: readLua("lua/clock.lua"), transaction: readLua("lua/transaction.lua"), batch: readLua("lua/batch.lua"),
		transitions: map[algorithm.ID]string{},
	}
	// Glob fails only for a malformed pattern.
	paths, _ := fs.Glob(luaFiles, "lua/algorithms/*.lua")
	for _, path := range paths {
		// The block keeps a file's local names to itself.
		text := "do\n" + readLua(path) + "end\n"
		for id := range algorithm.All() {
			if strings.Contains(text, "\ntransitions["+strconv.Itoa(int(id))+"] =") {
				lua.transitions[id] = text
			}
		}
	}
	return lua
})

var constantName = regexp.MustCompile(`\bID\.\w+|\b[A-Z_]+\b`)

// readLua returns a file with each constant replaced by its value. Lua 5.1 has
// no constants of its own, and every call would pay to set up variables.
func readLua(path string) string {
	text, err := luaFiles.ReadFile(path)
	if err != nil {
		panic(err)
	}
	constants := luaConstants()
	return constantName.ReplaceAllStringFunc(string(text), func(name string) string {
		if value, ok := constants[name]; ok {
			return strconv.FormatInt(value, 10)
		}
		return name
	})
}

func luaConstants() map[string]int64 {
	constants := map[string]int64{
		"TAKE": int64(store.Take), "PEEK": int64(store.Peek), "REFUSE": int64(store.Refuse),
		"STRIKE": int64(store.Strike), "ADJUST": int64(store.Adjust),
		"GRANT": int64(store.Grant), "UNDO": int64(store.Undo), "RESET": int64(store.Reset),
		"SETTLE": int64(store.Settle), "RENEW": int64(store.Renew), "KEEP_COST": store.KeepCost,

		"MAX_USED": algorithm.MaxUsed, "MAX_ENTRIES": algorithm.MaxLogEntries, "FAR_AHEAD": int64(store.FarAhead),
		"GRACE": int64(store.Grace), "DAY": int64(chrono.Day), "MAX_LIFETIME": int64(algorithm.MaxLifetime),
		"LAPSED_RECORDS": int64(store.LapsedRecords), "LAPSED_AT_ONCE": store.LapsedAtOnce, "MEMBER_BYTES": algorithm.MemberBytes,
		"LENGTH_BASE": algorithm.LengthBase,
		// CHUNK is the most arguments that the script passes to one function, since Lua's stack is limited.
		"CHUNK": 3000,
	}
	for id := range algorithm.All() {
		constants["ID."+id.Traits().Label] = int64(id)
	}
	return constants
}
