package kubefeed

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationapply "k8s.io/client-go/applyconfigurations/coordination/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/weir-dev/weir/internal/handoff"
)

const (
	// leaseDuration is how long a frozen or killed enforcer holds up Ready.
	leaseDuration = 20 * time.Second
	renewInterval = leaseDuration / 4
	retryInterval = time.Second
	// writeSpacing lets one write report a burst of changes.
	writeSpacing = 50 * time.Millisecond
)

// lease keeps the enforcer's Kubernetes Lease, which tells the controller that it is live and what it applies.
type lease struct {
	client   coordinationclient.LeaseInterface
	identity string
	sets     *sets
	log      *slog.Logger
	// held is closed by the first write that succeeds.
	held     chan struct{}
	stopping atomic.Bool
}

// hold writes the Lease after each change, and every renewInterval, from the
// first sync until ctx ends. An enforcer that is still syncing answers nothing,
// so it has no Lease, and its start changes no policy's status.
func (l *lease) hold(ctx context.Context) {
	select {
	case <-ctx.Done():
		return
	case <-l.sets.changed:
	}
	// Writes are never canceled, because a canceled one could still arrive after the Lease is deleted.
	uncanceled := context.WithoutCancel(ctx)
	defer l.release(uncanceled)

	announce := sync.OnceFunc(func() { close(l.held) })
	for ctx.Err() == nil {
		pause := writeSpacing
		if err := l.write(uncanceled); err != nil {
			l.log.Error("Could not renew the Lease", "lease", l.identity, "error", err)
			pause = retryInterval
			wake(l.sets.changed)
		} else {
			announce()
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
		select {
		case <-ctx.Done():
		case <-l.sets.changed:
		case <-time.After(renewInterval):
		}
	}
}

// write applies the whole Lease, which also brings back one that the controller took for dead.
func (l *lease) write(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	report := l.sets.report()
	report.Stopping = l.stopping.Load()
	_, err := l.client.Apply(ctx, coordinationapply.Lease(l.identity, "").
		WithLabels(map[string]string{handoff.EnforcerLabel: "true"}).
		WithAnnotations(map[string]string{handoff.ReportAnnotation: report.Annotation()}).
		WithSpec(coordinationapply.LeaseSpec().
			WithHolderIdentity(l.identity).
			WithLeaseDurationSeconds(int32(leaseDuration.Seconds())).
			WithRenewTime(metav1.NowMicro())),
		metav1.ApplyOptions{FieldManager: "weir-enforcer", Force: true})
	return err
}

func (l *lease) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := l.client.Delete(ctx, l.identity, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		l.log.Warn("Could not release the Lease, which will expire instead", "lease", l.identity, "error", err)
	}
}
