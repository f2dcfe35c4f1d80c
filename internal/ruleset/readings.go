package ruleset

import (
	"slices"
	"strings"
)

// Servers disagree on what an unusual path means. Tomcat reads /login;a=1 as /login, a URL parser
// reads /a\..\login and //host/login so, and Express leaves the dots of /api/../x alone. Weir cannot
// know which server is behind it, so it works out every reading, and lets a route match any of them.

// Bounds on the readings of one path. No ordinary path comes near them.
const (
	MaxReadings        = 64
	maxReadingBytes    = 256 << 10
	maxReadingSegments = 8 << 10
)

// Readings is the ways in which common servers read one path.
type Readings struct {
	// Paths has each distinct reading. The first is the normal form.
	Paths []Path
	// AsSent is how many of the first Paths take the path as it was sent: the normal form, and that in which %2F is data.
	AsSent int
	// TooMany means that the path has more readings than Paths could take.
	TooMany bool

	// spellings is scratch space for the paths that a gateway may pass on, before they are split and decoded.
	spellings []string
	// room is how many spellings the bounds allow this path.
	room int
}

// Parse sets r from a path that has no query. It reuses r's memory. withFormat
// reports whether the request's method lets a path end in a format, such as .json.
func (r *Readings) Parse(raw string, withFormat func() bool) {
	r.Paths, r.TooMany = r.Paths[:0], false
	path, _, hasFragment := strings.Cut(raw, "#")
	r.add(Unescape(path), resolveDots)
	r.AsSent = 1
	if hasFragment || !isPlain(path) {
		r.add(unescapeKeepingSlashes(path), resolveDots)
		r.AsSent = len(r.Paths)
		r.addRespellings(path, raw)
	}
	for i := range len(r.Paths) {
		r.addScriptReadings(r.Paths[i].cased)
	}
	for i := range len(r.Paths) {
		if stem, format := cutFormat(&r.Paths[i]); format != "" && withFormat() {
			// Several readings may have one stem. The shortest format is the one that is free of parameters.
			if p, added := r.add(stem, keepDots); added || len(format) < len(p.Format) {
				p.Format, p.Shortened = format, true
			}
		}
	}
}

// addScriptReadings adds how PHP reads a path that goes on after a script: /login.php/x
// runs /login.php, and a framework's /index.php/login is its route /login.
func (r *Readings) addScriptReadings(path string) {
	const suffix = ".php"
	script, rest, found := strings.Cut(path, suffix+"/")
	if !found {
		return
	}
	shortened := []string{script + suffix}
	if folder, isIndex := strings.CutSuffix(script, "/index"); isIndex {
		shortened = append(shortened, folder+"/"+rest)
	}
	for _, path := range shortened {
		if p, added := r.add(path, keepDots); added {
			p.Shortened = true
		}
	}
}

// add appends the reading of a decoded path, unless r has it already, and returns it.
func (r *Readings) add(decoded string, dots dotHandling) (_ *Path, added bool) {
	// Growing in place keeps the memory of the segments that the element held last.
	n := len(r.Paths)
	r.Paths = slices.Grow(r.Paths, 1)[:n+1]
	p := &r.Paths[n]
	p.set(decoded, dots)
	for i := range n {
		if r.Paths[i].cased == p.cased {
			r.Paths = r.Paths[:n]
			return &r.Paths[i], false
		}
	}
	return p, true
}

// HasOneSpelling reports whether every gateway matches a path just as it was sent.
func HasOneSpelling(path string) bool {
	return isPlain(path) && strings.HasPrefix(path, "/") && !strings.Contains(path, "//") && !strings.Contains(path, "#")
}

// AppendSpellings appends the texts that a gateway may match for the path that r was parsed from. They keep letter
// case. A reading has lost its final slash, and resolving an escape or a dot segment may leave one, so most come both ways.
func (r *Readings) AppendSpellings(spellings []string, sent string) []string {
	add := func(path string) {
		if !slices.Contains(spellings, path) {
			spellings = append(spellings, path)
		}
	}
	last := sent[strings.LastIndexByte(sent, '/')+1:]
	mayLeaveSlash := !HasOneSpelling("/" + last)
	for i := range r.Paths {
		if p := &r.Paths[i]; !p.Shortened {
			if last != "" {
				add(p.cased)
			}
			if last == "" || mayLeaveSlash {
				add(strings.TrimSuffix(p.cased, "/") + "/")
			}
		}
	}
	// A gateway may resolve dot segments, and yet leave slashes unmerged.
	resolved := removeDots(sent, false)
	for _, path := range []string{resolved, unescapeKeepingSlashes(resolved)} {
		add(path)
		if end := decodeDots(last); end == "." || end == ".." {
			add(path + "/")
		}
	}
	add(sent)
	return spellings
}

// isPlain reports whether no rewrite can change what a path means.
func isPlain(path string) bool {
	for i := range len(path) {
		switch path[i] {
		case '%', ';', '\\', '\t', '\r', '\n':
			return false
		case '.':
			if i == 0 || path[i-1] == '/' {
				return false
			}
		}
	}
	return !strings.HasPrefix(path, "//")
}

// rewrites are what one server may do to a path, in this order. Each returns a path that it has nothing to do to as it is.
var rewrites = []func(string) string{
	fixBackslashes,
	cutAuthority,
	cutParameters,
	func(path string) string { return removeDots(path, true) },
	func(path string) string { return removeDots(path, false) },
}

// addRespellings adds what becomes of the paths under any choice of rewrites. A request passes a gateway and
// then an app, so the rewrites come twice. In between, the gateway may decode the path.
func (r *Readings) addRespellings(paths ...string) {
	longest, segments := paths[len(paths)-1], 1
	for _, separator := range []string{"/", `\`, "%2F", "%2f", "%5C", "%5c"} {
		segments += strings.Count(longest, separator)
	}
	r.room = min(MaxReadings, maxReadingBytes/(len(longest)+1), maxReadingSegments/segments)
	r.spellings = append(r.spellings[:0], slices.Compact(paths)...)
	for _, rewrite := range rewrites {
		r.respell(rewrite)
	}
	r.respell(decodeDelimiters)
	for _, rewrite := range rewrites {
		r.respell(rewrite)
	}
	for _, spelling := range r.spellings {
		r.add(unescapeKeepingSlashes(spelling), keepDots)
	}
	clear(r.spellings)
}

func (r *Readings) respell(rewrite func(string) string) {
	for _, spelling := range r.spellings {
		if r.TooMany {
			return
		}
		if changed := rewrite(spelling); !slices.Contains(r.spellings, changed) {
			r.spellings = append(r.spellings, changed)
			r.TooMany = len(r.spellings) > r.room
		}
	}
}

var (
	// fixBackslashes does what a WHATWG URL parser does first, as Node's does.
	fixBackslashes   = replacing("\\\t\r\n", `\`, "/", "\t", "", "\r", "", "\n", "")
	decodeDelimiters = replacing("%", "%2F", "/", "%2f", "/", "%5C", `\`, "%5c", `\`, "%3B", ";", "%3b", ";")
	protectSlashes   = replacing("%", "%2F", "%252F", "%2f", "%252F")
	decodeDots       = replacing("%", "%2E", ".", "%2e", ".")
)

// replacing returns a function that makes replacements, and copies no text that lacks all of the trigger's bytes.
func replacing(trigger string, oldNew ...string) func(string) string {
	replacer := strings.NewReplacer(oldNew...)
	return func(text string) string {
		if !strings.ContainsAny(text, trigger) {
			return text
		}
		return replacer.Replace(text)
	}
}

// unescapeKeepingSlashes decodes a path as the routers do for which %2F is data, and not a separator.
func unescapeKeepingSlashes(path string) string { return Unescape(protectSlashes(path)) }

// cutAuthority reads //host/path as a URL parser does.
func cutAuthority(path string) string {
	if !strings.HasPrefix(path, "//") {
		return path
	}
	_, rest, _ := strings.Cut(strings.TrimLeft(path, "/"), "/")
	return "/" + rest
}

// cutParameters drops all that follows a semicolon in each segment, as servlet containers do.
func cutParameters(path string) string {
	if !strings.Contains(path, ";") {
		return path
	}
	segments := strings.Split(path, "/")
	for i := range segments {
		segments[i], _, _ = strings.Cut(segments[i], ";")
	}
	return strings.Join(segments, "/")
}

// removeDots resolves dot segments. If a server has not merged the slashes first, ".." can cancel an empty segment.
func removeDots(path string, mergeSlashes bool) string {
	if !strings.HasPrefix(path, ".") && !strings.Contains(path, "/.") && !strings.Contains(path, "/%2") {
		return path
	}
	var kept []string
	for segment := range strings.SplitSeq(strings.TrimPrefix(path, "/"), "/") {
		switch plain := decodeDots(segment); {
		case plain == "..":
			kept = kept[:max(len(kept)-1, 0)]
		case plain != "." && (segment != "" || !mergeSlashes):
			kept = append(kept, segment)
		}
	}
	return "/" + strings.Join(kept, "/")
}

// cutFormat splits /login.json as Rails does. format is empty if the last segment has none.
func cutFormat(p *Path) (stem, format string) {
	if len(p.Cased) == 0 {
		return "", ""
	}
	last := p.Cased[len(p.Cased)-1]
	dot := strings.LastIndexByte(last, '.')
	if dot < 1 {
		return "", ""
	}
	return p.cased[:len(p.cased)-len(last)+dot], last[dot+1:]
}
