// Package frontend serves an Enforcer on the network.
//
// A front end turns a call in some protocol into an enforcer.Request, and the
// Decision into that protocol's answer. It decides nothing itself, so a policy
// means the same behind every gateway. Each protocol has a package below this one.
// This package holds the servers that they share, with their limits on input and
// their graceful shutdown.
package frontend

import (
	"context"
	"net"
	"time"

	"github.com/weir-dev/weir/internal/frontend/budget"
)

// The limits that all the servers share.
const (
	// MaxHeaderBytes is above what nginx and Envoy let through by default.
	MaxHeaderBytes = 64 << 10
	// MaxHold is how long a call may be held when its caller's timeout is
	// unknown or harmless. It is inside Traefik's fixed 30 seconds.
	MaxHold = 20 * time.Second

	// headerBytes is the memory of one parsed header, apart from its text.
	headerBytes = 160
	// answerTime is what a server that is stopping keeps for answering its last held calls.
	answerTime = 2 * time.Second

	// readTimeout is for a handshake, for headers, and for the body of a call.
	readTimeout = 5 * time.Second
	// idleTimeout outlasts the gateways' own, so that they close first and never send into a closing connection.
	idleTimeout = 5 * time.Minute
)

// Server is one listener's server. To stop without failing a call: Drain,
// give the callers time to move to another replica, then Shutdown.
type Server interface {
	// Serve returns nil after Shutdown.
	Serve(net.Listener) error
	// Drain asks callers to go elsewhere, and goes on serving.
	Drain()
	// Shutdown stops accepting, and waits for calls in progress until ctx ends.
	// A call that would be held until about then, or past MaxHold, is refused at once.
	Shutdown(ctx context.Context) error
}

// stopHolding refuses the held calls that a Shutdown with this context could not wait for. It returns how long it can wait.
func stopHolding(ctx context.Context, account *budget.Account) (wait time.Duration) {
	wait = MaxHold
	if deadline, ok := ctx.Deadline(); ok {
		wait = min(wait, time.Until(deadline)-answerTime)
	}
	account.StopHolding(time.Now().Add(wait))
	return wait
}
