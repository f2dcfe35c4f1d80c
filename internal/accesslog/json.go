package accesslog

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"time"

	"github.com/valyala/fastjson"

	"github.com/weir-dev/weir/enforcer/store"
)

var errJSON = errors.New("is not valid JSON")

func (p *Parser) parseJSON(e *Entry, line []byte) error {
	v, err := p.json.ParseBytes(line)
	switch {
	case err != nil:
		return errJSON
	case v.Exists("request", "uri"):
		// Caddy's error log repeats the requests that failed.
		if bytes.HasPrefix(v.GetStringBytes("logger"), []byte("http.log.access")) {
			p.parseCaddy(e, v)
			return nil
		}
		return ErrNoRequest
	case v.Exists("RequestPath"):
		p.parseTraefik(e, v.GetObject())
		return nil
	case v.Exists("level") && (v.Exists("msg") || v.Exists("message")):
		return ErrNoRequest
	default:
		return errFormat
	}
}

func (p *Parser) parseCaddy(e *Entry, v *fastjson.Value) {
	// Caddy stamps a line when the response is done.
	micros := func(key string) store.Micros { return store.Micros(math.Round(v.GetFloat64(key) * 1e6)) }
	end := micros("ts")
	if stamp := text(v.Get("ts")); stamp != "" {
		end = cmp.Or(parseTime(time.RFC3339, stamp), parseTime("2006-01-02T15:04:05Z0700", stamp))
	}
	e.Time = end - max(micros("duration"), 0)

	request := v.Get("request")
	e.Method, e.Host, e.Target = text(request.Get("method")), text(request.Get("host")), text(request.Get("uri"))
	e.Peer = parseAddress(text(request.Get("remote_ip")))
	if len(p.Headers) > 0 {
		request.GetObject("headers").Visit(func(name []byte, values *fastjson.Value) {
			if want := p.wanted(string(name)); want != "" {
				for _, value := range values.GetArray() {
					p.addHeader(e, want, text(value))
				}
			}
		})
	}
}

func (p *Parser) parseTraefik(e *Entry, fields *fastjson.Object) {
	stamp := fields.Get("StartUTC")
	if stamp == nil {
		stamp = fields.Get("StartLocal")
	}
	e.Time = parseTime(time.RFC3339, text(stamp))
	e.Method, e.Host, e.Target = text(fields.Get("RequestMethod")), text(fields.Get("RequestHost")), text(fields.Get("RequestPath"))
	e.Peer = parseAddress(text(fields.Get("ClientAddr")))
	if len(p.Headers) == 0 {
		return
	}
	// Traefik logs no headers by default, but its ClientHost is the X-Forwarded-For that it accepted, or else the peer.
	p.addHeader(e, forwardedFor, text(fields.Get("ClientHost")))
	fields.Visit(func(key []byte, value *fastjson.Value) {
		if name, isHeader := bytes.CutPrefix(key, []byte("request_")); isHeader {
			if want := p.wanted(string(name)); want != "" && !bytes.EqualFold(name, []byte(forwardedFor)) {
				p.addHeader(e, want, text(value))
			}
		}
	})
}

// text copies a string out of the parser. It is empty for any other value.
func text(v *fastjson.Value) string { return string(v.GetStringBytes()) }
