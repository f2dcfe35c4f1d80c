package middleware_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/enforcer/feed/filefeed"
	"github.com/weir-dev/weir/enforcer/frontend/middleware"
)

// The policy lets each client address post twice at once.
func Example() {
	e, err := enforcer.New(enforcer.Options{})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := filefeed.Load(e, filefeed.Options{Paths: []string{"testdata/policies.yaml"}}); err != nil {
		log.Fatal(err)
	}
	limit := middleware.New(e, middleware.Options{})
	handler := limit(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "posted") }))

	for range 3 {
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, httptest.NewRequest(http.MethodPost, "/posts", nil))
		fmt.Println(response.Code, "remaining:", response.Header().Get("X-RateLimit-Remaining"))
	}
	// Output:
	// 200 remaining: 1
	// 200 remaining: 0
	// 429 remaining: 0
}

// An app can count by its own idea of a user, and word its own refusals.
func ExampleOptions() {
	e, err := enforcer.New(enforcer.Options{})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := filefeed.Load(e, filefeed.Options{Paths: []string{"testdata/policies.yaml"}}); err != nil {
		log.Fatal(err)
	}
	limit := middleware.New(e, middleware.Options{
		Describe: func(r *http.Request, request *enforcer.Request) {
			user, _, _ := r.BasicAuth() // A real app would have authenticated the user by now.
			request.Attributes = append(request.Attributes, enforcer.Field{Name: "user", Value: user})
		},
		Refuse: func(w http.ResponseWriter, _ *http.Request, d enforcer.Decision) {
			w.WriteHeader(d.StatusCode())
			fmt.Fprint(w, "slow down")
		},
	})
	handler := limit(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "posted") }))

	for _, user := range []string{"a", "a", "a", "b"} {
		request, response := httptest.NewRequest(http.MethodPost, "/posts", nil), httptest.NewRecorder()
		request.SetBasicAuth(user, "")
		handler.ServeHTTP(response, request)
		fmt.Println(user, response.Code, response.Body)
	}
	// Output:
	// a 200 posted
	// a 200 posted
	// a 429 slow down
	// b 200 posted
}
