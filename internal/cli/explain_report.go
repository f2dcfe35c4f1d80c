package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/terminal"
)

type explanationReport struct {
	enforcer.Explanation
	// Bans are those that an enforcer has for the request.
	Bans []enforcer.Ban `json:"bans,omitempty"`
	// Notes say what could not be read or verified.
	Notes []string `json:"notes,omitempty"`
}

var namespaceChoices = map[enforcer.Choice]string{
	enforcer.ChosenByName:    "named by the caller",
	enforcer.ChosenByRoute:   "it owns the route",
	enforcer.ChosenByHost:    "it claims the host",
	enforcer.ChosenByDefault: "the default, since none is named or claims the host",
}

func (r *explanationReport) writeText(w io.Writer) {
	line := func(depth int, format string, args ...any) {
		fmt.Fprintln(w, strings.Repeat("  ", depth)+terminal.Printable(fmt.Sprintf(format, args...)))
	}
	mismatches := func(depth int, list []enforcer.Mismatch) {
		for _, m := range list {
			line(depth, "%s wants %s; the request has %s", m.Field, m.Wants, m.Has)
		}
	}

	line(0, "Namespace: %s (%s)", r.Namespace, namespaceChoices[r.ChosenBy])
	if r.Host+r.Path != "" {
		line(0, "Matched as: %s%s", r.Host, r.Path)
	}
	for _, p := range r.Placements {
		line(0, "Route: %s", describePlacement(&p))
	}
	if len(r.OtherPaths) > 0 {
		line(0, "Some servers read the path as: %s", strings.Join(r.OtherPaths, ", "))
	}
	if len(r.OtherNamespaces) > 0 {
		line(0, "So these namespaces judge it too, which -n explains: %s", strings.Join(r.OtherNamespaces, ", "))
	}
	if r.ClientIP.IsValid() {
		line(0, "Client: %s", r.ClientIP)
	}
	switch {
	case r.Refusal != nil:
		line(0, "Refused as %s: %s", r.Refusal.Reason, r.Refusal.Message)
	case len(r.Policies) == 0:
		line(0, "The namespace has no policies.")
	}
	for _, applies := range []bool{true, false} {
		for i := range r.Policies {
			p := &r.Policies[i]
			if p.Applies != applies {
				continue
			}
			fmt.Fprintln(w)
			name := p.Name
			if p.Namespace != "" {
				name += " of namespace " + p.Namespace
			}
			line(0, "%s %s", name, verdictOn(p))
			mismatches(1, p.Mismatches)
			for _, r := range p.Replaces {
				if r.NotReplaced == "" {
					line(1, "replaces %s", r.Policy)
				} else {
					line(1, "does not replace %s: %s", r.Policy, r.NotReplaced)
				}
			}
			for j := range p.Limits {
				l := &p.Limits[j]
				line(1, "limit %s %s", l.Name, chargeOf(l))
				if len(l.Absent) > 0 {
					line(2, "the request has no %s", strings.Join(l.Absent, " or "))
				}
				if l.MalformedBody {
					line(2, "the body is malformed and may hide an identity, so the anonymous counter is charged")
				}
				mismatches(2, l.Mismatches)
				switch {
				case l.Count != nil:
					line(2, "the count is %d, from %s", *l.Count, l.CountFrom)
				case l.InvalidCount:
					line(2, "the count in %s is not valid", l.CountFrom)
				case l.CountFrom != "":
					line(2, "the request has no count in %s, so the policy's holds", l.CountFrom)
				}
				if l.ResetDay > 0 {
					line(2, "its month begins on day %d", l.ResetDay)
				}
				if l.Settlement != "" && isCharged(l) {
					line(2, "when the request ends, settling %s", l.Settlement)
				}
			}
			if p.Refusal != nil && p.Shadow {
				line(1, "would be refused as %s, which changes no answer: %s", p.Refusal.Reason, p.Refusal.Message)
			} else if p.Refusal != nil {
				line(1, "refused as %s: %s", p.Refusal.Reason, p.Refusal.Message)
			}
		}
	}
	r.writeBans(w)
	writeNotes(w, r.Notes)
}

func describePlacement(p *enforcer.Placement) string {
	text := cmp.Or(p.Route.String(), "none that Weir knows")
	if p.Gateway.Name != "" {
		text += ", on " + p.Gateway.String()
	}
	if p.Unsure {
		text += " (perhaps: the request is too long to match)"
	}
	return text
}

func verdictOn(p *enforcer.PolicyExplanation) string {
	verdict := "applies"
	if p.Shadow {
		verdict += " in Shadow mode"
	}
	switch {
	case p.ReplacedBy != "":
		return "does not apply: " + p.ReplacedBy + " replaces it"
	case p.Exempt != nil:
		return fmt.Sprintf("does not apply: exempt[%d] matches", *p.Exempt)
	case p.MissesTargets:
		return "does not apply: the request is on none of its targets"
	case !p.Applies && p.Refusal != nil:
		return "cannot judge the request"
	case !p.Applies:
		return "does not apply: no route matches"
	case p.Target != nil && p.Route != nil:
		return fmt.Sprintf("%s: targetRefs[%d] and routes[%d] match", verdict, *p.Target, *p.Route)
	case p.Target != nil:
		return fmt.Sprintf("%s: targetRefs[%d] matches", verdict, *p.Target)
	case p.Route != nil:
		return fmt.Sprintf("%s: routes[%d] matches", verdict, *p.Route)
	default:
		return verdict + ": it covers the whole namespace"
	}
}

func isCharged(l *enforcer.LimitExplanation) bool {
	return l.Source != "" || l.MalformedBody || l.WhenNoIdentity == v1alpha1.WhenNoIdentityShare && !l.Preflight
}

func chargeOf(l *enforcer.LimitExplanation) string {
	switch {
	case l.Preflight:
		return "skips the request, which is a browser's preflight"
	case l.WhenNoIdentity == v1alpha1.WhenNoIdentityDeny:
		return "denies the request"
	case !isCharged(l):
		return "skips the request"
	}
	who := "the " + cmp.Or(l.Source, enforcer.SourceAnonymous) + " counter"
	if len(l.Identities) > 0 {
		who = l.Source + " " + quoteAll(l.Identities)
	}
	size := "rate"
	if l.Slots > 0 {
		size = "capacity"
	}
	at := "its own " + size
	if l.Override != nil {
		at = fmt.Sprintf("the %s of overrides[%d]", size, *l.Override)
	}
	switch {
	case l.Slots > 0:
		return fmt.Sprintf("takes 1 of %d slots for %s, at %s", l.Slots, who, at)
	case slices.Equal(l.Distinct, []string{""}):
		return fmt.Sprintf("counts the lack of a value as one distinct value for %s, at %s", who, at)
	case len(l.Distinct) > 0:
		return fmt.Sprintf("counts %s among the distinct values for %s, at %s", quoteAll(l.Distinct), who, at)
	case l.Reserved:
		return fmt.Sprintf("reserves %d for %s, at %s", l.Cost, who, at)
	default:
		return fmt.Sprintf("charges %d to %s, at %s", l.Cost, who, at)
	}
}

func quoteAll(values []string) string {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = strconv.Quote(value)
	}
	return strings.Join(quoted, " and ")
}
