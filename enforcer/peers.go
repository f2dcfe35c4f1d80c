package enforcer

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/weir-dev/weir/enforcer/internal/observe"
	"github.com/weir-dev/weir/enforcer/internal/peers"
	"github.com/weir-dev/weir/enforcer/internal/plan"
	"github.com/weir-dev/weir/enforcer/internal/sketch"
	"github.com/weir-dev/weir/internal/store"
)

// question is what one enforcer asks the others: the names of Hashes, or else so many Rows of a Span.
type question struct {
	Namespace string      `json:"namespace"`
	Policy    string      `json:"policy"`
	Hashes    []Hash      `json:"hashes"`
	Span      sketch.Span `json:"span"`
	Rows      int         `json:"rows"`
}

type reply struct {
	Ranking observe.Ranking `json:"ranking"`
	Names   []Who           `json:"names"`
}

// newMember returns nil if the store is this enforcer's alone.
func (e *Enforcer) newMember() *peers.Member {
	board, shared := e.options.Store.(store.Board)
	if !shared {
		return nil
	}
	return peers.New(peers.Options{
		Board: board, Prefix: e.options.Prefix, Namespace: e.options.Namespace, Secret: e.options.IdentityKey, Now: e.meter.Now,
		Answer: func(text []byte) []byte {
			var q question
			if json.Unmarshal(text, &q) != nil {
				return nil
			}
			// A reply holds nothing that cannot be marshaled.
			text, _ = json.Marshal(e.reply(&q))
			return text
		},
	})
}

// reply is empty if this enforcer has not heard of the namespace yet, and so has counted nothing for it.
func (e *Enforcer) reply(q *question) reply {
	steps := int64(q.Span.Last) - int64(q.Span.First)
	switch ns, only := e.namespace(q.Namespace), e.options.Namespace; {
	case ns == nil || only != "" && only != q.Namespace:
		return reply{}
	case q.Rows > 0 && steps >= 0 && steps <= sketch.Steps:
		return reply{Ranking: ns.top.Rank(q.Policy, q.Span, q.Rows)}
	default:
		return reply{Names: ns.top.Names(q.Policy, q.Hashes)}
	}
}

// askAll returns this enforcer's reply and the others'. The notes say whose are missing.
func (e *Enforcer) askAll(ctx context.Context, q question) (replies []reply, notes []string) {
	replies = []reply{e.reply(&q)}
	if e.peers == nil {
		return replies, nil
	}
	text, _ := json.Marshal(q) // A question holds nothing that cannot be marshaled.
	answers := e.peers.Ask(ctx, q.Namespace, text)
	for _, text := range answers.Texts {
		var r reply
		if json.Unmarshal(text, &r) == nil {
			replies = append(replies, r)
		} else {
			answers.Missing = append(answers.Missing, "one whose answer cannot be read")
		}
	}
	if n := len(answers.Missing); n > 0 {
		notes = append(notes, fmt.Sprintf("%d of %d enforcers did not answer: %s.", n, n+len(replies), plan.Listed(answers.Missing)))
	}
	if answers.Err != nil {
		notes = append(notes, fmt.Sprintf("Other enforcers could not be asked through Redis: %v.", answers.Err))
	}
	return replies, notes
}

// names describes those of the hashes that any enforcer remembers from a policy's requests, or with "" from any policy's.
// It is for a page of hashes, of a few thousand at most. The notes say which enforcers did not answer.
func (e *Enforcer) names(ctx context.Context, namespace, policy string, hashes []Hash) (names map[Hash]Who, notes []string) {
	if len(hashes) == 0 {
		return nil, nil
	}
	replies, notes := e.askAll(ctx, question{Namespace: namespace, Policy: policy, Hashes: hashes})
	names = map[Hash]Who{}
	for _, r := range replies {
		for _, who := range r.Names {
			if names[who.Hash].Value == "" {
				names[who.Hash] = who
			}
		}
	}
	return names, notes
}
