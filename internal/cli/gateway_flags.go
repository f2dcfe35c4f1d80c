package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/weir-dev/weir/enforcer"
)

func addGatewayFlag(flags *pflag.FlagSet, gateway *enforcer.GatewayRef, usage string) {
	flags.Func("gateway", usage+", as `NAMESPACE/NAME`, which /LISTENER or :PORT may follow", func(text string) (err error) {
		*gateway, err = enforcer.ParseGateway(text)
		return err
	})
}

func addGatewayRouteFlag(flags *pflag.FlagSet, route *enforcer.RouteRef) {
	flags.Func("gateway-route", "the HTTPRoute or GRPCRoute that the gateway names, as `NAMESPACE/NAME`, which /RULE may follow", func(text string) error {
		parts := strings.Split(text, "/")
		if len(parts) < 2 || len(parts) > 3 || slices.Contains(parts, "") {
			return errors.New("want NAMESPACE/NAME or NAMESPACE/NAME/RULE")
		}
		*route = enforcer.RouteRef{Namespace: parts[0], Name: parts[1], RuleName: strings.Join(parts[2:], "")}
		return nil
	})
}
