package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"time"

	strictjson "sigs.k8s.io/json"

	"github.com/weir-dev/weir/enforcer"
)

const (
	jsonType = "application/json"
	// maxBodyBytes has room for an identity as long as the longest header.
	maxBodyBytes = 128 << 10
	readTimeout  = 5 * time.Second
	writeTimeout = 30 * time.Second
)

var errTooLarge = fmt.Errorf("the request is larger than %d KiB", maxBodyBytes>>10)

// Endpoint is one call, as both the listeners and the client know it.
type Endpoint[In, Out any] struct {
	Path string
	// Namespace points to the one that the call is about. A tenant's call is served only if that is its own.
	Namespace func(*In) *string
	// IfLost is the advice for a call that changes something, and whose answer does not come.
	IfLost string
}

// refusal is an answer other than a 200.
type refusal struct {
	status int
	err    error
}

// failure is the body of a refusal.
type failure struct {
	Error string `json:"error"`
}

// serve registers the endpoint. The operation's context has the enforcer.Actor.
func (ep Endpoint[In, Out]) serve(s *server, operation func(context.Context, In) (Out, error)) {
	s.HandleFunc("POST "+ep.Path, func(w http.ResponseWriter, r *http.Request) {
		var in In
		var out Out
		actor, done, refused := s.admit(r)
		if refused == nil {
			defer done()
			refused = read(w, r, &in)
		}
		if refused == nil {
			refused = confine(actor, ep.Namespace(&in))
		}
		if refused == nil {
			var err error
			out, err = operation(enforcer.WithActor(r.Context(), actor), in)
			refused = refusalOf(err)
		}
		if refused != nil {
			write(w, refused.status, failure{refused.err.Error()})
			return
		}
		write(w, http.StatusOK, out)
	})
}

// confine gives a tenant's call its namespace. The refusal is the same whether or not the other namespace exists.
func confine(actor enforcer.Actor, namespace *string) *refusal {
	switch {
	case actor.Namespace == "":
	case *namespace == "":
		*namespace = actor.Namespace
	case *namespace != actor.Namespace:
		return &refusal{http.StatusForbidden, fmt.Errorf("the token is for namespace %s, and for no other", actor.Namespace)}
	}
	return nil
}

func refusalOf(err error) *refusal {
	if bad, ok := errors.AsType[*enforcer.TargetError](err); ok {
		// The listeners' clients are commands that have a flag for each field of a Target.
		err = errors.New(bad.Reword(func(field enforcer.TargetField) string { return "--" + string(field) }))
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, enforcer.ErrStore):
		return &refusal{http.StatusServiceUnavailable, err}
	case errors.Is(err, enforcer.ErrForbidden):
		return &refusal{http.StatusForbidden, err}
	default:
		return &refusal{http.StatusBadRequest, err}
	}
}

func read[In any](w http.ResponseWriter, r *http.Request, in *In) *refusal {
	// Before a page may send this type to another origin, its browser asks the listener, which never agrees.
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != jsonType {
		return &refusal{http.StatusUnsupportedMediaType, errors.New("the Content-Type must be " + jsonType)}
	}

	// Only a writer that has no connection, as in a test, has no deadline to set.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(readTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return &refusal{http.StatusRequestEntityTooLarge, errTooLarge}
	} else if err != nil {
		return &refusal{http.StatusBadRequest, fmt.Errorf("reading the body: %w", err)}
	}
	// To ignore a field that narrows the target would change more than was asked.
	unknown, err := strictjson.UnmarshalStrict(body, in)
	return refusalOf(errors.Join(append(unknown, err)...))
}

func write[Body any](w http.ResponseWriter, status int, body Body) {
	// A caller that does not read its answer must not keep its turn.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout))
	w.Header().Set("Content-Type", jsonType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	// The only failure is a client that has left.
	_ = json.NewEncoder(w).Encode(body)
}
