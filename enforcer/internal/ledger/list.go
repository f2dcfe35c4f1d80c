package ledger

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/weir-dev/weir/enforcer/internal/plan"
	"github.com/weir-dev/weir/internal/chrono"
)

// list is one version of a namespace's bans. It does not change. Its JSON is a stored format.
type list struct {
	// Origin is chosen when the list begins. Lists with the same one are states of one history.
	Origin  int64 `json:"origin"`
	Version int64 `json:"version"`
	// Until is when the last ban ends that the list has ever had. It is kept so long, or an old copy could bring a lifted ban back.
	Until chrono.Micros `json:"until"`
	Bans  []plan.Ban    `json:"bans"`
}

// at returns the list as it stands at a time: without the bans that have ended, and the zero list after Until.
func (l list) at(now chrono.Micros) list {
	ended := func(ban plan.Ban) bool { return ban.End <= now }
	switch {
	case l.Until <= now:
		return list{}
	case slices.ContainsFunc(l.Bans, ended):
		l.Bans = slices.DeleteFunc(slices.Clone(l.Bans), ended)
	}
	return l
}

// with returns the next version of the list.
func (l list) with(bans []plan.Ban, now chrono.Micros) list {
	// Taking the time keeps two enforcers that went on from different copies from arriving at the same number.
	l.Version, l.Bans = max(l.Version+1, int64(now)), bans
	if l.Origin == 0 {
		l.Origin = randomID()
	}
	for i := range bans {
		l.Until = max(l.Until, bans[i].End)
	}
	return l
}

// randomID is never 0.
func randomID() int64 { return 1 + rand.Int64N(math.MaxInt64) }

// merge returns what an enforcer's copy and the store's amount to.
func merge(own, stored list, now chrono.Micros) list {
	switch {
	case own.Version == 0:
		return stored
	case stored.Version == 0, own.Origin == stored.Origin && own.Version > stored.Version:
		return own
	case own.Origin == stored.Origin:
		return stored
	}
	// The store lost the list, and an enforcer that had no copy began another.
	bans := slices.Clone(stored.Bans)
	for _, ban := range own.Bans {
		if !slices.ContainsFunc(stored.Bans, func(other plan.Ban) bool { return other.Policy == ban.Policy && other.Hash == ban.Hash }) {
			bans = append(bans, ban)
		}
	}
	return list{Origin: min(own.Origin, stored.Origin), Version: max(own.Version, stored.Version), Until: max(own.Until, stored.Until)}.with(bans, now)
}
