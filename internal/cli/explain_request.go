package cli

import (
	"cmp"
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/ruleset"
)

// requestFlags describe a request much as curl's do.
type requestFlags struct {
	enforcer.Request
	data bodyFlags
}

func (r *requestFlags) register(flags *pflag.FlagSet) {
	flags.StringVarP(&r.Method, "request", "X", "", "the request's `method` (default: POST given a body, and GET given a URL)")
	flags.FuncP("header", "H", "a header, as `'NAME: VALUE'`; repeat it for more", func(text string) error {
		return addField(&r.Headers, text, ":", "want 'NAME: VALUE'")
	})
	flags.FuncP("cookie", "b", "cookies, as `'NAME=VALUE; NAME=VALUE'`", func(text string) error {
		return addField(&r.Headers, "Cookie:"+text, ":", "")
	})
	r.data.register(flags)
	flags.Func("ip", "the `address` that connects to the gateway", func(text string) error {
		r.IP = ruleset.ParseAddress(text)
		if !r.IP.IsValid() {
			return errors.New("want an IP address, such as 203.0.113.5")
		}
		return nil
	})
	flags.StringVar(&r.Route, "route", "", "the route `name` that the caller sends")
	addGatewayFlag(flags, &r.Gateway, "the Gateway that the caller names")
	flags.BoolVar(&r.ByTraefik, "traefik", false, "choose among HTTPRoutes in Traefik's order")
	addGatewayRouteFlag(flags, &r.GatewayRoute)
	flags.Func("attribute", "an attribute that the caller sends, as `NAME=VALUE`; repeat it for more", func(text string) error {
		return addField(&r.Attributes, text, "=", "want NAME=VALUE")
	})
	flags.Func("body-field", "a field of the body that the caller sends, as `NAME=VALUE`; repeat it for more", func(text string) error {
		return addField(&r.BodyFields, text, "=", "want NAME=VALUE")
	})
	flags.Int64Var(&r.Cost, "cost", 0, "the cost that the caller sends")
}

func addField(fields *[]enforcer.Field, text, separator, usage string) error {
	name, value, found := strings.Cut(text, separator)
	if !found || name == "" || name != strings.TrimSpace(name) {
		return errors.New(usage)
	}
	*fields = append(*fields, enforcer.Field{Name: name, Value: value})
	return nil
}

// setURL takes the command's argument. It does not use net/url, which would refuse or
// respell the very paths that are worth explaining.
func (r *requestFlags) setURL(_ *cobra.Command, args []string) error {
	if len(args) > 1 {
		return errors.New("give one URL, and the method with -X")
	}
	if len(r.data) > 0 {
		r.Method = cmp.Or(r.Method, "POST")
		if headerValues(r.Headers, "Content-Type") == nil {
			r.Headers = append(r.Headers, enforcer.Field{Name: "Content-Type", Value: "application/x-www-form-urlencoded"})
		}
	}
	if len(args) == 1 {
		url, _, _ := strings.Cut(args[0], "#")
		if scheme, rest, found := strings.Cut(url, "://"); found && !strings.ContainsAny(scheme, "/?") {
			url = rest
		}
		end := strings.IndexAny(url+"/", "/?")
		authority := url[:end]
		r.Host, r.Path = authority[strings.LastIndexByte(authority, '@')+1:], "/"+strings.TrimPrefix(url[end:], "/")
		r.Method = cmp.Or(r.Method, "GET")
	}
	if hosts := headerValues(r.Headers, "Host"); hosts != nil {
		r.Host = hosts[0]
	}
	return nil
}
