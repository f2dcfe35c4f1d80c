// Package samples_test holds each sample to what its comments promise.
package samples_test

import (
	"cmp"
	"context"
	"log/slog"
	"net/netip"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/manifest"
	"github.com/weir-dev/weir/internal/testenv"
	"github.com/weir-dev/weir/internal/testenv/kubeenv"
)

var stories = map[string]func(*story){
	"posting.yaml": func(s *story) {
		s.send("POST /posts ip=1", 3, 200).send("POST /posts ip=1", 1, 429).send("POST /posts ip=2", 1, 200).send("GET /posts ip=1", 1, 200)
		s.wait(10*time.Second).send("POST /posts ip=1", 1, 200).send("POST /posts ip=1", 1, 429)
	},
	"login.yaml": func(s *story) {
		logins(s)

		s.send("POST /sms/send ip=1", 1, 403)
		for range 5 {
			s.send("POST /sms/send ip=1 phone=1", 1, 200).send("POST /sms/send ip=1 phone=1", 1, 429).wait(time.Minute)
		}
		s.send("POST /sms/send ip=1 phone=1", 1, 429)
		for i := range 15 {
			s.send("POST /sms/send ip=2 phone=2"+strconv.Itoa(i), 1, 200)
		}
		s.send("POST /sms/send ip=3 phone=3", 4, 429)
		s.check("the network is banned", s.last.Reason == enforcer.Banned)
	},
	"reads-and-writes.yaml": func(s *story) {
		s.send("DELETE /catalog/1 user=ann", 5, 200).send("PUT /catalog/1 user=ann", 1, 429)
		s.send("GET /catalog/search user=ann", 19, 200).send("GET /catalog/1 user=ann", 10, 200).send("GET /catalog/1 user=ann", 1, 429)
		s.send("GET /catalog/healthz user=ann", 1, 200)
	},
	"plans.yaml": func(s *story) {
		s.send("GET /api ip=1 token=ann:free", 10, 200).send("GET /api ip=1 token=ann:free", 1, 429)
		s.send("GET /api ip=1 token=bob:pro", 100, 200).send("GET /api ip=1 token=bob:pro", 1, 429)
		s.send("GET /api ip=1", 10, 200).send("GET /api ip=1", 1, 429).send("GET /api ip=1 token=eve:pro:another-app", 1, 429)
		for range 99 {
			s.wait(10*time.Second).send("GET /api token=ann:free", 10, 200)
		}
		s.wait(time.Hour).send("GET /api token=ann:free", 1, 429).send("GET /api token=ann:pro", 1, 200)
		s.check("an upgrade keeps the usage", s.last.Limits[1].Remaining == 1000000-1001)
	},
	"layered.yaml": func(s *story) {
		s.send("GET /app ip=1 tenant=t user=a", 60, 200).send("GET /app ip=1 tenant=t user=a", 300, 429)
		s.send("GET /app ip=1 tenant=t user=b", 60, 200).send("GET /app ip=1 tenant=t user=c", 1, 429)
		s.send("GET /app ip=2 tenant=t", 120, 200).send("GET /app ip=3 tenant=t", 60, 200).send("GET /app ip=4 tenant=t", 1, 429)
		for i := range 7 {
			s.send("GET /app ip=1"+strconv.Itoa(i), 100, 200)
		}
		s.send("GET /app ip=5", 1, 429).send("GET /app/reports ip=5", 1, 200)
	},
	// test/llm runs this one in the proxy.
	"llm-tokens.yaml": func(s *story) {
		const chat = "POST /v1/chat/completions "
		s.send(chat+"model=m", 1, 403).send(chat+"team=a model=m", 5, 200).send(chat+"team=a model=n", 1, 429)
		for _, model := range []string{"m", "n", "o"} {
			s.send(chat+"team=b model="+model, 1, 200)
			s.enforcer.Settle(s.t.Context(), s.last.Receipt, enforcer.Outcome{Status: 200, Tokens: &enforcer.Tokens{Output: 999_000}})
			s.send(chat+"team=b model="+model, 1, 429)
		}
		s.send("POST /v1beta/models/g:generateContent team=b", 1, 200).send(chat+"team=b model=p", 1, 429)
		s.wait(12*time.Hour).send(chat+"team=b model=m", 1, 200)
	},
	"workers.yaml": func(s *story) {
		for turn := range 100 {
			s.send("POST / route=geocoder", 1, 200).check("turns are 100 ms apart", s.last.Delay == time.Duration(turn)*100*time.Millisecond)
		}
		s.send("POST / route=geocoder", 1, 429).wait(s.last.RetryAfter).send("POST / route=geocoder", 1, 200)
		s.wait(time.Hour).send("POST / route=geocoder", 2, 200).check("a quiet spell earns no burst", s.last.Delay == 100*time.Millisecond)
	},
	"coupon.yaml": func(s *story) {
		const claim = "POST / route=claim_coupon phone="
		s.send(claim+"1", 1, 200).send(claim+"2", 1, 200).send(claim+"1", 1, 409)
		s.check("the day ends at midnight in Berlin", s.last.RetryAfter == 11*time.Hour)
		s.wait(11*time.Hour).send(claim+"1", 1, 200)
	},
	"shadow-trial.yaml": func(s *story) {
		s.send("GET /search ip=1", 30, 200).check("the trial allows 30", !s.last.Shadow[0].Exceeded)
		s.send("GET /search ip=1", 1, 200).check("the trial would deny the 31st", s.last.Shadow[0].Exceeded)
		s.send("GET /search ip=1", 69, 200).send("GET /search ip=1", 1, 429)
	},
	"namespace-quota.yaml": func(s *story) {
		s.send("GET / namespace=free-a", 200, 200).send("GET / namespace=free-a", 1, 429)
		s.send("GET / namespace=free-b", 200, 200).send("GET /", 300, 200)
	},
	"defaults.yaml": func(s *story) {
		const photos = " namespace=photos ip=1"
		s.send("GET /albums"+photos, 60, 200).send("GET /albums"+photos, 1, 429).send("GET /thumbnails/../albums"+photos, 1, 429)
		s.send("GET /thumbnails/1"+photos, 540, 200).send("GET /thumbnails/1"+photos, 1, 429)
		s.check("the ceiling denies, and not the tenant's policy", strings.Contains(s.last.Message, "cluster/per-client-ceiling"))
		s.wait(time.Minute).send("GET /thumbnails/1"+photos, 300, 200).send("GET /thumbnails/1"+photos, 300, 200).send("GET /albums"+photos, 1, 429)
	},
	"billing.yaml": func(s *story) {
		const call = "POST / route=render "
		const ann = call + "customer=ann billingDay=31 concurrent=100 "
		s.send(call, 1, 403).send(call+"customer=new", 2, 200).send(call+"customer=new", 1, 429)
		s.send(ann+"quota=5", 5, 200).send(ann+"quota=5", 1, 429).send(ann+"quota=7", 2, 200).send(ann+"quota=7", 1, 429)
		s.check("the month ends on January 31 in New York", s.now.Add(s.last.RetryAfter).Equal(time.Date(2027, time.January, 31, 5, 0, 0, 0, time.UTC)))
		s.wait(s.last.RetryAfter).send(ann+"quota=7", 7, 200).send(ann+"quota=7", 1, 429)
		s.check("February has no 31st", s.last.RetryAfter == 28*24*time.Hour)
		s.send(call+"customer=ann quota=7 billingDay=2", 1, 429).send(call+"customer=ann billingDay=32", 1, 400).send(ann+"quota=lots", 1, 400)
	},
}

// All the samples are applied at once, as `kubectl apply -f config/samples` does, and are enforced as the API server stored them.
func TestSamples(t *testing.T) {
	api := kubeenv.Start(t)
	var stored string
	for _, command := range []string{
		"create namespace free-a", "create namespace free-b", "label namespace free-a free-b tier=free",
		"apply -f .", "get namespaces,wrl,cwrl -A -o yaml",
	} {
		var err error
		stored, err = api.Kubectl(t, "", strings.Fields(command)...)
		testenv.Must(t, err)
	}
	loaded, err := manifest.Load([]string{manifest.Stdin}, strings.NewReader(stored), "")
	testenv.Must(t, err)

	files, _ := filepath.Glob("*.yaml")
	for _, file := range files {
		t.Run(file, func(t *testing.T) {
			if stories[file] == nil {
				t.Fatal("the sample has no test")
			}
			s := &story{t: t, now: time.Date(2027, time.January, 4, 12, 0, 0, 0, time.UTC)}
			s.enforcer, err = enforcer.New(enforcer.Options{
				Clock: func() time.Time { return s.now }, Sleep: func(context.Context, time.Duration) error { return nil },
				Tokens: tokens{}, Logger: slog.New(slog.DiscardHandler),
			})
			testenv.Must(t, err)
			for _, set := range loaded.Sets {
				testenv.Must(t, s.enforcer.Apply(set))
			}
			stories[file](s)
		})
	}
}

// tokens takes "SUB:PLAN" for a verified token of the samples' API, and "SUB:PLAN:AUD" for one of another audience.
type tokens struct{}

func (tokens) Claim(_ context.Context, token, _, name string) []string {
	sub, plan, _ := strings.Cut(token, ":")
	plan, audience, _ := strings.Cut(plan, ":")
	return map[string][]string{"sub": {sub}, "plan": {plan}, "aud": {cmp.Or(audience, "https://api.example")}}[name]
}

type story struct {
	t        *testing.T
	enforcer *enforcer.Enforcer
	now      time.Time
	last     enforcer.Decision
}

// send sends "METHOD PATH KEY=VALUE..." some times, and wants one status for all. Keys that are not special are attributes.
func (s *story) send(line string, times, status int) *story {
	s.t.Helper()
	words := strings.Fields(line)
	request := enforcer.Request{Method: words[0], Path: words[1]}
	for _, word := range words[2:] {
		switch key, value, _ := strings.Cut(word, "="); key {
		case "ip":
			request.IP = netip.MustParseAddr("203.0.113." + value)
		case "namespace":
			request.Namespace = value
		case "route":
			request.Route = value
		case "username", "model":
			request.BodyFields = []enforcer.Field{{Name: key, Value: value}}
		case "token":
			request.Headers = []enforcer.Field{{Name: "Authorization", Value: "Bearer " + value}}
		case "team":
			request.Headers = []enforcer.Field{{Name: "X-Team", Value: value}}
		default:
			request.Attributes = append(request.Attributes, enforcer.Field{Name: key, Value: value})
		}
	}
	for i := range times {
		if s.last = s.enforcer.Decide(s.t.Context(), &request); s.last.StatusCode() != status {
			s.t.Fatalf("%s, %d of %d: got %d, want %d: %+v", line, i+1, times, s.last.StatusCode(), status, s.last)
		}
	}
	return s
}

func (s *story) wait(d time.Duration) *story {
	s.now = s.now.Add(d)
	return s
}

func (s *story) check(claim string, holds bool) {
	s.t.Helper()
	if !holds {
		s.t.Fatalf("it is not so that %s: %+v", claim, s.last)
	}
}
