package peers

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// patience is how long the answers are waited for, and answerPoll how often they are looked for.
	patience, answerPoll = time.Second, 10 * time.Millisecond
	// respite is how long a member that gave no answer is not waited for, so that a dead one does not slow every call.
	respite = 5 * time.Second
)

// Answers is what came of a question.
type Answers struct {
	Texts [][]byte
	// Missing names the members that did not answer.
	Missing []string
	// Err means that a board could not be used, so that more may be missing.
	Err error
}

// Ask puts a question to every other member that serves a namespace.
func (m *Member) Ask(ctx context.Context, namespace string, question []byte) Answers {
	var all, own Answers
	var wg sync.WaitGroup
	wg.Go(func() { own.Err = m.askOn(ctx, m.boardOf(namespace), question, &own) })
	all.Err = m.askOn(ctx, m.boardOf(""), question, &all)
	wg.Wait()
	all.Texts, all.Missing = append(all.Texts, own.Texts...), append(all.Missing, own.Missing...)
	if all.Err == nil {
		all.Err = own.Err
	}
	slices.Sort(all.Missing)
	return all
}

func (m *Member) askOn(ctx context.Context, b board, question []byte, answers *Answers) (err error) {
	if answers.Missing, err = m.others(ctx, b); len(answers.Missing) == 0 {
		return err
	}
	id := m.mark + rand.Text()[:idBytes-len(m.mark)]
	if err := m.post(ctx, b.question(id), question); err != nil {
		return err
	}
	if err := m.options.Board.Append(ctx, b.questions(), []byte(id), openQuestions*idBytes, messageTTL); err != nil {
		return err
	}
	keys := answerKeys(b, id, answers.Missing)
	// These expire anyway, but a quick caller would pile them up.
	defer func() { _ = m.options.Board.Delete(ctx, append(keys, b.question(id))...) }()

	for deadline := time.Now().Add(patience); sleep(ctx, answerPoll); {
		if err := m.collect(ctx, b, id, answers); err != nil {
			return err
		}
		if !slices.ContainsFunc(answers.Missing, m.awaited) {
			return nil
		}
		if time.Now().After(deadline) {
			for _, name := range answers.Missing {
				m.excuse(name)
			}
			return nil
		}
	}
	return context.Cause(ctx)
}

// others reads the rosters.
func (m *Member) others(ctx context.Context, b board) ([]string, error) {
	var keys []string
	for now, ago := m.term(), int64(terms-1); ago >= 0; ago-- {
		keys = append(keys, b.roster(now-ago))
	}
	rosters, err := m.options.Board.Texts(ctx, keys...)
	members := map[string]bool{}
	for line := range strings.SplitSeq(strings.Join(rosters, "\n"), "\n") {
		if name, joined := strings.CutPrefix(line, "+"); joined {
			members[name] = true
		} else {
			delete(members, strings.TrimPrefix(line, "-"))
		}
	}
	delete(members, m.name)
	return slices.Collect(maps.Keys(members)), err
}

func answerKeys(b board, id string, names []string) (keys []string) {
	for _, name := range names {
		keys = append(keys, b.answer(id, name))
	}
	return keys
}

// collect takes the answers that have come from those who are still missing.
func (m *Member) collect(ctx context.Context, b board, id string, answers *Answers) error {
	keys := answerKeys(b, id, answers.Missing)
	texts, err := m.options.Board.Texts(ctx, keys...)
	if err != nil {
		return err
	}
	var missing []string
	for i, name := range answers.Missing {
		if text, err := m.sealer.Open(keys[i], []byte(texts[i])); err == nil {
			answers.Texts = append(answers.Texts, text)
			m.silent.Delete(name)
		} else {
			missing = append(missing, name)
		}
	}
	answers.Missing = missing
	return nil
}

func (m *Member) awaited(name string) bool {
	_, silent := m.silent.Load(name)
	return !silent
}

func (m *Member) excuse(name string) {
	if _, already := m.silent.LoadOrStore(name, true); !already {
		time.AfterFunc(respite, func() { m.silent.Delete(name) })
	}
}
