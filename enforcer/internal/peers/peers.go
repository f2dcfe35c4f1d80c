// Package peers lets one enforcer put a question to all the others that share its Redis.
//
// Enforcers do not know each other's addresses, and a caller may be able to reach only one. So they meet on
// a board, which is a few keys with one tag. Each enforcer signs the board's roster every minute, and polls its list of
// questions. The asker posts a question, and waits for an answer from everyone on the roster, so it knows who is missing.
//
// Enforcers that serve every namespace share one board. Those that serve a single namespace have a board among that
// namespace's keys, so that a Redis user who is fenced into it sees no other's questions. Questions and answers are
// sealed with the identity key, and last for seconds.
package peers

import (
	"context"
	"crypto/rand"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/weir-dev/weir/internal/chrono"
	"github.com/weir-dev/weir/internal/keyspace"
	"github.com/weir-dev/weir/internal/store"
)

const (
	// everyNamespace takes a namespace's place in the keys of the common board.
	everyNamespace = "_enforcers"

	// A roster is signed for one term. Those of the last terms count too, since their enforcers took requests that still matter.
	term        = 60 * chrono.Second
	terms       = 6
	rosterBytes = 256 << 10
	rosterTTL   = (terms + 1) * time.Minute

	// An enforcer polls more often for a while after a question, since more tend to follow.
	idlePoll, busyPoll, busyFor = 250 * time.Millisecond, 20 * time.Millisecond, 1500 * time.Millisecond
	// failedPoll spares a Redis that is down or refuses the board.
	failedPoll = 2 * time.Second

	idBytes       = 16
	openQuestions = 256
	messageBytes  = 4 << 20
	messageTTL    = 3 * time.Second
)

// Options configures a Member.
type Options struct {
	Board store.Board
	// Prefix and Secret are those of the enforcer's keys. Namespace is the only one that it serves, if there is one.
	Prefix, Namespace string
	Secret            []byte
	Now               func() chrono.Micros
	// Answer replies to another member's question.
	Answer func(question []byte) []byte
}

// Member is one enforcer's part. It is safe for concurrent use.
type Member struct {
	options Options
	// name is on the roster, and mark begins the IDs of this member's questions.
	name, mark string
	sealer     keyspace.Sealer
	// silent has the members that have just given no answer, and are not waited for.
	silent sync.Map
}

// New returns a member that can ask. It is asked only while Serve runs.
func New(options Options) *Member {
	host, _ := os.Hostname()
	mark := rand.Text()[:idBytes/2]
	return &Member{options: options, name: host + "/" + mark, mark: mark, sealer: keyspace.NewSealer(options.Secret, "peers")}
}

// board is the common beginning of a board's keys.
type board string

func (m *Member) boardOf(namespace string) board {
	if namespace == "" {
		namespace = everyNamespace
	}
	return board(keyspace.Head(m.options.Prefix, namespace) + "{peers}.")
}

func (b board) roster(term int64) string      { return string(b) + "roster." + strconv.FormatInt(term, 10) }
func (b board) questions() string             { return string(b) + "questions" }
func (b board) question(id string) string     { return string(b) + id }
func (b board) answer(id, from string) string { return string(b) + id + "." + from }

// signed names the last roster that a member signed. Polling it shows at little cost that Redis has lost its data.
func (b board) signed(name string) string { return string(b) + "signed." + name }

func (m *Member) term() int64 { return int64(m.options.Now() / term) }

// Serve answers questions until ctx ends, and then takes the member off the roster.
func (m *Member) Serve(ctx context.Context) {
	b := m.boardOf(m.options.Namespace)
	var seen string
	var busyUntil time.Time
	for pause := time.Duration(0); sleep(ctx, pause); {
		questions, err := m.poll(ctx, b)
		if err != nil {
			pause = failedPoll
			continue
		}
		for id := range slices.Chunk([]byte(questions), idBytes) {
			if id := string(id); !strings.Contains(seen, id) && !strings.HasPrefix(id, m.mark) {
				m.answer(ctx, b, id)
				busyUntil = time.Now().Add(busyFor)
			}
		}
		if seen, pause = questions, idlePoll; time.Now().Before(busyUntil) {
			pause = busyPoll
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), idlePoll)
	defer cancel()
	// If this fails, the others take the member for one that cannot be reached.
	_ = m.options.Board.Append(ctx, b.roster(m.term()), []byte("-"+m.name+"\n"), rosterBytes, rosterTTL)
}

// poll returns the IDs of the open questions, and signs the roster if that is due.
func (m *Member) poll(ctx context.Context, b board) (questions string, err error) {
	roster := b.roster(m.term())
	texts, err := m.options.Board.Texts(ctx, b.questions(), b.signed(m.name))
	if err != nil || texts[1] == roster {
		return texts[0], err
	}
	if err := m.options.Board.Append(ctx, roster, []byte("+"+m.name+"\n"), rosterBytes, rosterTTL); err != nil {
		return "", err
	}
	return texts[0], m.options.Board.Append(ctx, b.signed(m.name), []byte(roster), len(roster), 2*term.Duration())
}

// answer reports no error, since the asker will name this member as missing.
func (m *Member) answer(ctx context.Context, b board, id string) {
	texts, err := m.options.Board.Texts(ctx, b.question(id))
	if err != nil {
		return
	}
	if question, err := m.sealer.Open(b.question(id), []byte(texts[0])); err == nil {
		_ = m.post(ctx, b.answer(id, m.name), m.options.Answer(question))
	}
}

func (m *Member) post(ctx context.Context, key string, message []byte) error {
	return m.options.Board.Append(ctx, key, m.sealer.Seal(key, message), messageBytes, messageTTL)
}

func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return true
	case <-ctx.Done():
		return false
	}
}
