package topview

import (
	"slices"
	"time"

	"github.com/gdamore/tcell/v3"

	"github.com/weir-dev/weir/enforcer"
)

// The choices that keys step through.
var (
	windows    = []time.Duration{enforcer.MaxTopSince, time.Minute, enforcer.TopStep}
	banLengths = []time.Duration{time.Hour, 24 * time.Hour, 7 * 24 * time.Hour, 10 * time.Minute}
)

type view struct {
	query enforcer.TopQuery
	top   *enforcer.Top
	// failure is that of the last call, in which case top is older.
	failure           error
	byDenials, paused bool
	// chosen is the row that the user has moved to, which is followed when the order changes. If it is nil, the first is chosen.
	chosen *enforcer.TopRow
	// proposal is the ban that waits for a yes.
	proposal *ban
	// message stays until the next key.
	message span
}

// ban holds a copy of its row, so that what is confirmed is what was shown.
type ban struct {
	row    enforcer.TopRow
	choice int
}

func (b *ban) length() time.Duration { return banLengths[b.choice] }

// effect is what a key asks of the session.
type effect int

const (
	nothing effect = iota
	quit
	refresh
	sendBan
)

func (v *view) rows() []enforcer.TopRow {
	if v.byDenials {
		return v.top.MostDenied
	}
	return v.top.MostRequests
}

// cursor is the position of the chosen row.
func (v *view) cursor() int {
	return max(slices.IndexFunc(v.rows(), func(r enforcer.TopRow) bool {
		return v.chosen != nil && r.Hash == v.chosen.Hash && r.Policy == v.chosen.Policy
	}), 0)
}

func (v *view) move(by int) {
	if rows := v.rows(); len(rows) > 0 {
		v.chosen = &rows[min(max(v.cursor()+by, 0), len(rows)-1)]
	}
}

func (v *view) update(top *enforcer.Top, err error) {
	if v.failure = err; err == nil && !v.paused {
		v.top = top
	}
}

func (v *view) press(event *tcell.EventKey) effect {
	key, text := event.Key(), event.Str()
	v.message = span{}
	switch {
	case key == tcell.KeyCtrlC:
		return quit
	case v.proposal != nil:
		return v.confirm(key, text)
	case text == "q", key == tcell.KeyEscape:
		return quit
	case text == "k", key == tcell.KeyUp:
		v.move(-1)
	case text == "j", key == tcell.KeyDown:
		v.move(1)
	case key == tcell.KeyHome:
		v.chosen = nil
	case key == tcell.KeyEnd:
		v.move(len(v.rows()))
	case key == tcell.KeyTab:
		v.byDenials = !v.byDenials
	case text == "w":
		v.query.Since, v.paused = windows[(slices.Index(windows, v.query.Since)+1)%len(windows)], false
		return refresh
	case text == "p":
		v.paused = !v.paused
		return refresh
	case text == "b" && len(v.rows()) > 0:
		v.propose()
	}
	return nothing
}

func (v *view) propose() {
	if v.move(0); v.chosen.Everyone() {
		v.message = span{"This row stands for many clients, and cannot be banned.", warning}
		return
	}
	v.proposal = &ban{row: *v.chosen}
}

// confirm takes only y for a yes.
func (v *view) confirm(key tcell.Key, text string) effect {
	proposal := v.proposal
	if key == tcell.KeyTab {
		proposal.choice = (proposal.choice + 1) % len(banLengths)
		return nothing
	}
	if v.proposal = nil; text != "y" {
		v.message = span{"Nobody was banned.", plain}
		return nothing
	}
	v.message = span{"Banning " + proposal.row.String() + "…", plain}
	return sendBan
}

func (v *view) banned(b *ban, err error) {
	if err != nil {
		v.message = span{"The ban failed: " + err.Error(), alarm}
		return
	}
	v.message = span{"Banned " + b.row.String() + " from " + b.row.Policy + " for " + Duration(b.length()) + ". weir unban lifts it.", success}
}
