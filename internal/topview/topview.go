// Package topview is the live view of weir top.
//
// A view holds the last answer and the user's choices. Keys and answers change it, and it lays itself out as
// lines of text for a window of any size, with no terminal involved. Run joins it to a terminal and to
// an enforcer. Calls run beside the loop, so that a slow enforcer never holds up a key.
package topview

import (
	"context"
	"sync"
	"time"

	"github.com/clipperhouse/displaywidth"
	"github.com/gdamore/tcell/v3"

	"github.com/weir-dev/weir/enforcer"
)

const refreshInterval = time.Second

// Source is an enforcer, as the view needs it.
type Source interface {
	Top(context.Context, enforcer.TopQuery) (*enforcer.Top, error)
	// Ban bars a row's identity from the row's policy.
	Ban(ctx context.Context, namespace string, row *enforcer.TopRow, length time.Duration) error
}

// Run shows the view until the user leaves it or ctx ends. It begins with the answer first.
func Run(ctx context.Context, source Source, query enforcer.TopQuery, first *enforcer.Top) error {
	screen, err := tcell.NewScreen()
	if err != nil {
		return err
	}
	if err := screen.Init(); err != nil {
		return err
	}
	defer screen.Fini()
	screen.EnablePaste()
	s := session{query: query, top: first, source: source, screen: screen, results: make(chan func())}
	s.run(ctx)
	return nil
}

type session struct {
	view
	source Source
	screen tcell.Screen
	// results carries what a call that has ended does to the view.
	results           chan func()
	calls             sync.WaitGroup
	fetching, pasting bool
}

func (s *session) run(ctx context.Context) {
	defer s.calls.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.fetch(ctx)
	for tick := time.Tick(refreshInterval); ; {
		s.draw()
		select {
		case <-ctx.Done():
			return
		case <-tick:
			s.fetch(ctx)
		case result := <-s.results:
			result()
		case event := <-s.screen.EventQ():
			if !s.handle(ctx, event) {
				return
			}
		}
	}
}

func (s *session) handle(ctx context.Context, event tcell.Event) (goOn bool) {
	switch event := event.(type) {
	case nil, *tcell.EventError:
		return false
	case *tcell.EventResize:
		s.screen.Sync()
	case *tcell.EventPaste:
		s.pasting = event.Start()
	case *tcell.EventKey:
		// Pasted text could spell a ban and its confirmation.
		if s.pasting {
			break
		}
		switch ban := s.proposal; s.press(event) {
		case quit:
			return false
		case refresh:
			s.fetch(ctx)
		case sendBan:
			namespace := s.top.Namespace
			s.call(ctx, func() func() {
				err := s.source.Ban(ctx, namespace, &ban.row, ban.length())
				return func() { s.banned(ban, err) }
			})
		case nothing:
		}
	}
	return true
}

func (s *session) fetch(ctx context.Context) {
	if s.fetching || s.paused {
		return
	}
	_, height := s.screen.Size()
	query := s.query
	query.Rows, s.fetching = min(max(height-otherLines, 1), enforcer.MaxTopRows), true
	s.call(ctx, func() func() {
		top, err := s.source.Top(ctx, query)
		return func() {
			if s.fetching = false; query.Since != s.query.Since {
				s.fetch(ctx)
			} else {
				s.update(top, err)
			}
		}
	})
}

// call runs work beside the loop, and the function that it returns in the loop.
func (s *session) call(ctx context.Context, work func() func()) {
	s.calls.Go(func() {
		select {
		case s.results <- work():
		case <-ctx.Done():
		}
	})
}

func (s *session) draw() {
	s.screen.Clear()
	for y, l := range s.lines(s.screen.Size()) {
		x := 0
		for _, part := range l {
			s.screen.PutStrStyled(x, y, part.text, part.style)
			x += displaywidth.String(part.text)
		}
	}
	s.screen.Show()
}
