package plan

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/weir-dev/weir/api/v1alpha1"
)

// GatewayRef names the Gateway that a request came through. The zero value names none.
type GatewayRef struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Listener and Port are optional. Without them, the request may have come to any of the Gateway's ports.
	// Port is the one in the Gateway's spec. The port in a Host header is the client's word, and will not do.
	Listener string `json:"listener,omitempty"`
	Port     int32  `json:"port,omitempty"`
}

// RouteRef names the route that a gateway chose. The zero value names none.
type RouteRef struct {
	// Kind is HTTPRoute or GRPCRoute. If it is empty, the route may be either.
	Kind      v1alpha1.TargetKind `json:"kind,omitempty"`
	Namespace string              `json:"namespace"`
	Name      string              `json:"name,omitempty"`
	// RuleName is the rule's name, which is preferred because an edit does not shift it. RuleIndex is the
	// rule's position from 0, and counts only with HasRuleIndex. With neither, the route's matches choose the rule.
	RuleName     string `json:"ruleName,omitempty"`
	RuleIndex    int    `json:"ruleIndex"`
	HasRuleIndex bool   `json:"hasRuleIndex,omitempty"`
}

// ParseGateway reads NAMESPACE/NAME, which /LISTENER or :PORT may follow. An empty text names no Gateway.
func ParseGateway(text string) (GatewayRef, error) {
	if text == "" {
		return GatewayRef{}, nil
	}
	names, portText, hasPort := strings.Cut(text, ":")
	namespace, rest, _ := strings.Cut(names, "/")
	name, listener, hasListener := strings.Cut(rest, "/")
	var port uint64
	if hasPort {
		port, _ = strconv.ParseUint(portText, 10, 32)
	}
	if !isName(namespace) || !isName(name) || hasListener && !isName(listener) || hasPort && (port == 0 || port > 65535) {
		return GatewayRef{}, fmt.Errorf("the gateway %.253q must be NAMESPACE/NAME, NAMESPACE/NAME/LISTENER or NAMESPACE/NAME:PORT", text)
	}
	return GatewayRef{Namespace: namespace, Name: name, Listener: listener, Port: int32(port)}, nil
}

func isName(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '-' && r != '.'
	})
}

// String describes the Gateway for people. It is empty if there is none.
func (g GatewayRef) String() string {
	switch {
	case g.Name == "":
		return ""
	case g.Listener != "":
		return fmt.Sprintf("listener %s of Gateway %s/%s", g.Listener, g.Namespace, g.Name)
	default:
		return fmt.Sprintf("Gateway %s/%s", g.Namespace, g.Name)
	}
}

// String describes the route and its rule for people. It is empty if there is none.
func (r RouteRef) String() string {
	route := fmt.Sprintf("%s %s/%s", cmp.Or(r.Kind, "route"), r.Namespace, r.Name)
	switch {
	case r.Namespace == "":
		return ""
	case r.Name == "":
		return "any route of namespace " + r.Namespace
	case r.RuleName != "":
		return fmt.Sprintf("rule %s of %s", r.RuleName, route)
	case r.HasRuleIndex:
		return fmt.Sprintf("rules[%d] of %s", r.RuleIndex, route)
	default:
		return route
	}
}
