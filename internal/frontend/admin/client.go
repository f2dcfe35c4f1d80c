package admin

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"unicode/utf8"

	"github.com/weir-dev/weir/enforcer"
)

// maxAnswerBytes has room for every counter that the largest policy can give one identity.
const maxAnswerBytes = 16 << 20

var errStranger = errors.New("the answer is not from Weir's admin listener: check the address or port")

// Client calls an admin listener. Each call is sent once: there is no redirect or retry that could repeat a grant.
type Client struct {
	// Dial connects to the administrators' listener, for one call. If it fails, nothing was sent.
	Dial func(context.Context) (io.ReadWriteCloser, error)
	// Proxy may be nil. If it returns a way to the tenants' listener, the call goes there instead.
	Proxy func(context.Context) (http.RoundTripper, error)
}

// Usage calls enforcer.Enforcer.Usage.
func (c Client) Usage(ctx context.Context, target enforcer.Target) (*enforcer.Standing, error) {
	return standing(ctx, c, usageCall, target, &target)
}

// Reset calls enforcer.Enforcer.Reset.
func (c Client) Reset(ctx context.Context, target enforcer.Target) (*enforcer.Standing, error) {
	return standing(ctx, c, resetCall, target, &target)
}

// Grant calls enforcer.Enforcer.Grant.
func (c Client) Grant(ctx context.Context, target enforcer.Target, amount int64) (*enforcer.Standing, error) {
	return standing(ctx, c, grantCall, grant{target, amount}, &target)
}

// Policies calls enforcer.Enforcer.Policies.
func (c Client) Policies(ctx context.Context, namespace string) ([]string, error) {
	return policiesCall.call(ctx, c, scope{namespace})
}

// errOddIdentity is for an identity whose odd bytes JSON would replace, and so name another.
var errOddIdentity = errors.New("the identity is not valid UTF-8")

func standing[In any](ctx context.Context, c Client, ep Endpoint[In, *enforcer.Standing], in In, target *enforcer.Target) (*enforcer.Standing, error) {
	if !utf8.ValidString(target.Identity) {
		return nil, errOddIdentity
	}
	answer, err := ep.call(ctx, c, in)
	if err == nil && (answer == nil || answer.Policy != target.Policy) {
		return nil, errStranger
	}
	return answer, err
}

func (ep Endpoint[In, Out]) call(ctx context.Context, c Client, in In) (out Out, err error) {
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	if len(body) > maxBodyBytes {
		return out, errTooLarge
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://localhost"+ep.Path, bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	request.Header.Set("Content-Type", jsonType)

	transport, hangUp, err := c.connect(ctx)
	if err != nil {
		return out, err
	}
	defer hangUp()
	status, answer, err := exchange(transport, request)
	var refused struct {
		failure
		// Message is that of the API server, if its proxy has failed.
		Message string `json:"message"`
	}
	switch {
	case err != nil:
	case status == http.StatusOK && json.Unmarshal(answer, &out) == nil:
		return out, nil
	case json.Unmarshal(answer, &refused) != nil || refused.Error+refused.Message == "":
		return out, errStranger
	case refused.Error != "":
		return out, errors.New(refused.Error)
	case status < http.StatusInternalServerError:
		return out, fmt.Errorf("the API server did not pass the call on to Weir, whose install may have no access for tenants: %s", refused.Message)
	default:
		err = errors.New(refused.Message)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if ep.IfLost != "" {
		err = fmt.Errorf("%w; the change was sent once and may have been applied, so %s", err, ep.IfLost)
	}
	return out, fmt.Errorf("the admin listener gave no answer: %w", err)
}

func (c Client) connect(ctx context.Context) (transport http.RoundTripper, hangUp func(), err error) {
	if c.Proxy != nil {
		if transport, err = c.Proxy(ctx); transport != nil || err != nil {
			return transport, func() {}, err
		}
	}
	conn, err := c.Dial(ctx)
	if err != nil {
		return nil, nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	return connTransport{conn}, func() { stop(); _ = conn.Close() }, nil
}

// connTransport sends a request over a connection that is open already.
type connTransport struct{ conn io.ReadWriter }

func (t connTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := request.Write(t.conn); err != nil {
		return nil, err
	}
	return http.ReadResponse(bufio.NewReader(io.LimitReader(t.conn, maxAnswerBytes)), request)
}

func exchange(transport http.RoundTripper, request *http.Request) (status int, answer []byte, err error) {
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	return response.StatusCode, answer, err
}
