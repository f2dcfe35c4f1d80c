package topview

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/clipperhouse/displaywidth"
	"github.com/gdamore/tcell/v3"
	"github.com/gdamore/tcell/v3/vt"

	"github.com/weir-dev/weir/enforcer"
)

func row(id byte, value string, requests, denied int64) enforcer.TopRow {
	r := enforcer.TopRow{
		Policy: "login", Source: "attribute:user", Hash: enforcer.Hash{id}, Value: value, Requests: requests, Denied: denied,
		RequestRate: float64(requests) / 20, RequestSeries: make([]int64, 31), DeniedSeries: make([]int64, 31),
	}
	r.RequestSeries[28], r.RequestSeries[29], r.DeniedSeries[29] = requests/4, requests, denied
	return r
}

func answer(rows ...enforcer.TopRow) *enforcer.Top {
	return &enforcer.Top{Namespace: "forum", Enforcers: 3, MostRequests: rows, MostDenied: rows[len(rows)-1:]}
}

func newView(rows ...enforcer.TopRow) *view {
	return &view{query: enforcer.TopQuery{Since: enforcer.MaxTopSince}, top: answer(rows...)}
}

func (v *view) text(width, height int) (texts []string) {
	for _, l := range v.lines(width, height) {
		var text strings.Builder
		for _, part := range l {
			text.WriteString(part.text)
		}
		texts = append(texts, text.String())
	}
	return texts
}

func (v *view) shows(t *testing.T, want string) {
	t.Helper()
	if screen := strings.Join(v.text(120, 12), "\n"); !strings.Contains(strings.Join(strings.Fields(screen), " "), want) {
		t.Errorf("want %q in\n%s", want, screen)
	}
}

func letter(text string) *tcell.EventKey {
	return tcell.NewEventKey(tcell.KeyRune, text, tcell.ModNone)
}
func key(k tcell.Key) *tcell.EventKey { return tcell.NewEventKey(k, "", tcell.ModNone) }

func TestARowHasItsRatesAndSparkline(t *testing.T) {
	v := newView(row(1, "alice", 400, 300), row(2, "", 8, 0))
	v.shows(t, "alice attribute:user login 20.0 0 400 300 "+strings.Repeat("·", 28)+"▂█▄")
	v.shows(t, enforcer.Hash{2}.String()+" attribute:user login 0.4")
	v.top.Partial, v.top.Notes = true, []string{"1 of 3 enforcers did not answer."}
	v.shows(t, "This view is partial. 1 of 3")
	v.update(nil, errors.New("no answer"))
	v.shows(t, "These figures are old: no answer")
}

func TestEveryWindowHoldsOnlyTextThatFits(t *testing.T) {
	hostile := "\x1b]0;x\a\u009b2J\n\u202e" + strings.Repeat("名", 60)
	v := newView(row(1, hostile, 5e9, 5e9), row(2, "bob", 1, 0))
	v.top.Partial, v.top.Notes = true, []string{hostile}
	for _, proposed := range []bool{false, true} {
		if proposed {
			v.press(letter("b"))
		}
		for width := 0; width < 200; width += 1 + width/20 {
			for _, height := range []int{0, 1, 3, 9, 40} {
				texts := v.text(width, height)
				if len(texts) > height || slices.ContainsFunc(texts, func(text string) bool {
					return displaywidth.String(text) > width || strings.ContainsFunc(text, func(r rune) bool { return unicode.In(r, unicode.C) })
				}) {
					t.Fatalf("in %d by %d: %q", width, height, texts)
				}
			}
		}
	}
}

func TestTheCursorFollowsAnIdentity(t *testing.T) {
	alice, bob := row(1, "alice", 9, 0), row(2, "bob", 8, 0)
	v := newView(alice, bob)
	v.press(key(tcell.KeyDown))
	v.update(answer(bob, alice), nil)
	v.press(letter("b"))
	v.shows(t, "Ban bob from login for 1h?")
	v.update(answer(alice), nil)
	v.shows(t, "Ban bob from login for 1h?")
}

func TestABanUnderAShadowPolicyIsSaidToBeEnforced(t *testing.T) {
	trial := row(1, "alice", 9, 9)
	trial.Shadow = true
	v := newView(trial)
	v.press(letter("b"))
	v.shows(t, "Ban alice from login for 1h? The policy is in Shadow mode, but the ban will be enforced.")
}

func TestAWholeViewShowsItsNotes(t *testing.T) {
	v := newView(row(1, "alice", 9, 0))
	v.top.Notes = []string{"No policy is in force."}
	v.shows(t, "No policy is in force.")
}

func TestEveryoneCannotBeBanned(t *testing.T) {
	shared := row(1, "", 9, 0)
	shared.Source = enforcer.SourceShared
	v := newView(shared)
	v.press(letter("b"))
	v.shows(t, "cannot be banned")
	if v.press(letter("y")) != nothing {
		t.Error("y has an effect")
	}
}

type recorder struct {
	top  *enforcer.Top
	bans chan string
}

func (r recorder) Top(context.Context, enforcer.TopQuery) (*enforcer.Top, error) { return r.top, nil }

func (r recorder) Ban(_ context.Context, namespace string, row *enforcer.TopRow, length time.Duration) error {
	r.bans <- fmt.Sprint(namespace, " ", row.Value, " ", length)
	return nil
}

func TestOnlyATypedYesBans(t *testing.T) {
	screen, err := tcell.NewTerminfoScreenFromTty(vt.NewMockTerm())
	if err == nil {
		err = screen.Init()
	}
	if err != nil {
		t.Fatal(err)
	}
	defer screen.Fini()
	v := newView(row(1, "alice", 9, 0), row(2, "bob", 8, 0))
	source := recorder{v.top, make(chan string, 9)}
	go func() {
		for _, event := range []tcell.Event{
			letter("b"), letter("n"), letter("b"), key(tcell.KeyEnter), letter("y"),
			tcell.NewEventPaste(true), letter("b"), letter("y"), tcell.NewEventPaste(false),
			letter("j"), letter("b"), key(tcell.KeyTab), letter("y"), letter("q"),
		} {
			screen.EventQ() <- event
		}
	}()
	s := session{view: *v, source: source, screen: screen, results: make(chan func())}
	s.run(t.Context())
	if n := len(source.bans); n != 1 {
		t.Fatalf("%d bans", n)
	}
	if got := <-source.bans; got != "forum bob 24h0m0s" {
		t.Errorf("banned %s", got)
	}
}
