package cluster_test

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/testenv"
)

const (
	loaded      = "loaded"
	loadedLimit = 3
)

// load is steady traffic that checks every answer. One new user after another
// makes twice the requests that the policy allows, across the enforcers, so a
// limit that lapses, a double charge and an unanswered call each fail the test.
type load struct {
	w      *world
	policy *v1alpha1.RateLimitPolicy
	users  atomic.Int64
	failed atomic.Pointer[error]
}

// startLoad makes the namespace "loaded", and calls these enforcers until the test ends.
func (w *world) startLoad(enforcers ...*testenv.Enforcer) *load {
	w.t.Helper()
	l := &load{w: w, policy: policy(loaded, "steady", allowing(loadedLimit))}
	w.create(namespace(loaded), l.policy)
	w.awaitReady(l.policy)

	ctx, stop := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for ctx.Err() == nil {
			if err := spend(fmt.Sprint("user-", l.users.Load()), enforcers); err != nil {
				l.failed.Store(&err)
				return
			}
			l.users.Add(1)
			time.Sleep(10 * time.Millisecond)
		}
	}()
	w.t.Cleanup(func() {
		defer func() { stop(); <-done }()
		l.holds()
	})
	l.holds()
	return l
}

func spend(user string, enforcers []*testenv.Enforcer) error {
	for i := range 2 * loadedLimit {
		want := http.StatusOK
		if i >= loadedLimit {
			want = http.StatusTooManyRequests
		}
		response, err := by(loaded, user).send(enforcers[i%len(enforcers)])
		if err != nil {
			return err
		}
		if response.StatusCode != want {
			return fmt.Errorf("request %d of %s got %d, want %d", i+1, user, response.StatusCode, want)
		}
	}
	return nil
}

// holds waits for some more users to come and go, and fails if any answer so far was wrong.
func (l *load) holds() {
	l.w.t.Helper()
	enough := l.users.Load() + 20
	testenv.Eventually(l.w.t, func() error {
		if err := l.failed.Load(); err != nil {
			l.w.t.Fatalf("under load: %v", *err)
		}
		if users := l.users.Load(); users < enough {
			return fmt.Errorf("the load is stuck at %d users", users)
		}
		return nil
	})
}
