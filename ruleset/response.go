package ruleset

// Response is how a policy words its denials. A zero StatusCode or an empty Body keeps the default.
type Response struct {
	StatusCode  int
	Body        string
	ContentType string
	HideHeaders bool
}
