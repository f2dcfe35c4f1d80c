package ruleset

// Shown reports whether the tools may show the identity's values. A header, cookie, query or body field may be a secret, unless the policy reveals it.
func (id Identity) Shown() bool {
	for i := range id {
		switch id[i].Kind {
		case Header, Cookie, Query, BodyField:
			if !id[i].Reveal {
				return false
			}
		}
	}
	return true
}
