package testenv

import (
	"cmp"
	"encoding/json"
	"os/exec"
	"strings"
)

// EnvoyGateway is Envoy Gateway's own translator, egctl, and a live Envoy that runs its output.
// egctl ignores the objects' labels and creation times, and the EndpointSlices.
type EnvoyGateway struct {
	// Manifests holds Gateways, routes and policies in YAML. The GatewayClass "eg" and the routes' Services are added.
	// Each listener's port must be that of an address from FreeAddr.
	Manifests string
	// Backends gives the address of each Service, by "NAMESPACE/NAME". The key "" stands for all the others.
	Backends map[string]string
	// CAFile stands for the authority that a BackendTLSPolicy names, since egctl prints no secrets.
	CAFile string
}

const gatewayClass = `
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: eg}
spec: {controllerName: gateway.envoyproxy.io/gatewayclass-controller}
---
`

// jsonObject is a part of Envoy's configuration, which is left untyped so that no filter needs its Go package.
type jsonObject = map[string]any

// Translate decodes egctl's output of one kind into result: "xds", or "gateway-api" for the objects with their status.
func (g EnvoyGateway) Translate(t T, to string, result any) {
	t.Helper()
	cmd := exec.Command(Program(t, "egctl"), "x", "translate", "--to", to, "--add-missing-resources", "--output", "json",
		"--file", WriteFile(t, "manifests.yaml", gatewayClass+g.Manifests))
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("egctl: %v: %s%s", err, out, &stderr)
	}
	Must(t, json.Unmarshal(out, result))
}

// Start runs every Gateway in one Envoy, on loopback. Only addresses change, and what xDS would send is put inline.
func (g EnvoyGateway) Start(t T) *Envoy {
	t.Helper()
	var output struct {
		XDS map[string]struct {
			Configs []struct {
				DynamicEndpointConfigs []struct{ EndpointConfig jsonObject }
				DynamicActiveClusters  []struct{ Cluster jsonObject }
				DynamicRouteConfigs    []struct{ RouteConfig jsonObject }
				DynamicListeners       []struct{ ActiveState struct{ Listener jsonObject } }
			}
		}
	}
	g.Translate(t, "xds", &output)

	endpoints, routes, clusters := map[any]jsonObject{}, map[any]jsonObject{}, map[any]jsonObject{}
	static := map[string][]jsonObject{}
	for _, gateway := range output.XDS {
		for _, dump := range gateway.Configs {
			for _, item := range dump.DynamicEndpointConfigs {
				endpoints[item.EndpointConfig["clusterName"]] = g.moveEndpoints(t, untyped(item.EndpointConfig))
			}
			for _, item := range dump.DynamicRouteConfigs {
				routes[item.RouteConfig["name"]] = untyped(item.RouteConfig)
			}
			for _, item := range dump.DynamicActiveClusters {
				clusters[item.Cluster["name"]] = untyped(item.Cluster)
			}
			for _, item := range dump.DynamicListeners {
				// The listener for Kubernetes' probes has a fixed port.
				if listener := untyped(item.ActiveState.Listener); !strings.HasPrefix(listener["name"].(string), "envoy-gateway-proxy-ready") {
					static["listeners"] = append(static["listeners"], listener)
				}
			}
		}
	}
	for _, listener := range static["listeners"] {
		eachWith(listener, "socketAddress", func(_, address jsonObject) { address["address"] = "127.0.0.1" })
		eachWith(listener, "rds", func(manager, rds jsonObject) {
			delete(manager, "rds")
			manager["routeConfig"] = routes[rds["routeConfigName"]]
		})
	}
	for name, cluster := range clusters {
		if cluster["type"] != "EDS" {
			t.Fatalf("the cluster %v is not a Service's, and would lead off this machine", name)
		}
		delete(cluster, "edsClusterConfig")
		cluster["type"], cluster["loadAssignment"] = "STATIC", endpoints[name]
		eachWith(cluster, "validationContextSdsSecretConfig", func(_, secret jsonObject) {
			delete(secret, "sdsConfig")
			secret["name"] = "ca"
			static["secrets"] = []jsonObject{{"name": "ca", "validationContext": jsonObject{"trustedCa": jsonObject{"filename": g.CAFile}}}}
		})
		static["clusters"] = append(static["clusters"], cluster)
	}
	config, err := json.Marshal(jsonObject{"staticResources": static})
	Must(t, err)
	return StartEnvoy(t, string(config))
}

func (g EnvoyGateway) moveEndpoints(t T, assignment jsonObject) jsonObject {
	t.Helper()
	localities, _ := assignment["endpoints"].([]any)
	for _, locality := range localities {
		var service string
		eachWith(locality, "envoy-gateway", func(_, metadata jsonObject) {
			resource := metadata["resources"].([]any)[0].(jsonObject)
			service = resource["namespace"].(string) + "/" + resource["name"].(string)
		})
		addr := cmp.Or(g.Backends[service], g.Backends[""])
		if addr == "" {
			t.Fatalf("Backends has no address for the Service %q", service)
		}
		eachWith(locality, "socketAddress", func(_, address jsonObject) {
			address["address"], address["portValue"] = "127.0.0.1", json.Number(Port(addr))
		})
	}
	return assignment
}

// untyped turns the JSON of an Any into that of its message.
func untyped(message jsonObject) jsonObject {
	delete(message, "@type")
	return message
}

// eachWith visits each object, at any depth, whose field of this name holds an object.
func eachWith(value any, field string, visit func(parent, child jsonObject)) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			eachWith(item, field, visit)
		}
	case jsonObject:
		for _, item := range value {
			eachWith(item, field, visit)
		}
		if child, ok := value[field].(jsonObject); ok {
			visit(value, child)
		}
	}
}
