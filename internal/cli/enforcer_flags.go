package cli

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/enforcer/feed/kubefeed"
	"github.com/weir-dev/weir/enforcer/store/redisstore"
	"github.com/weir-dev/weir/internal/exchange"
	"github.com/weir-dev/weir/internal/frontend"
	"github.com/weir-dev/weir/internal/handoff"
	"github.com/weir-dev/weir/internal/servertls"
)

// podDrainDelay gives a Service's endpoints time to drop a pod that is stopping.
const podDrainDelay = 5 * time.Second

type enforcerFlags struct {
	policies   []string
	kubeconfig string
	kube       kubefeed.Options

	redis                 redisstore.Options
	redisSize, memorySize resource.QuantityValue

	options         enforcer.Options
	identityKeyFile string
	jwtIssuers      map[string]string

	httpAddr, grpcAddr, proxyAddr, metricsAddr string
	adminAddr, appAddr, tenantAddr             string
	upstream                                   string
	maxBody                                    resource.QuantityValue
	tls                                        servertls.Files
	authTimeout, drainDelay                    time.Duration

	log logFlags
}

func (f *enforcerFlags) register(flags *pflag.FlagSet) {
	flags.SortFlags = false

	flags.StringSliceVar(&f.policies, "policies", nil, "read policies from these `paths`, files or folders, and reload them on change")
	flags.StringVar(&f.options.Namespace, "namespace", "", "serve this namespace alone")
	flags.StringVar(&f.options.DefaultNamespace, "default-namespace", "default", "namespace of a request that names none and fits no host")
	flags.StringVar(&f.kube.SystemNamespace, "system-namespace", handoff.DefaultSystemNamespace, "namespace where the controller publishes rule sets")
	flags.StringVar(&f.kube.LeaseNamespace, "lease-namespace", "", "namespace of this enforcer's Lease (default: the system namespace)")
	flags.StringVar(&f.kube.Identity, "lease-identity", "", "name of this enforcer in its Lease (default: the host name and a random suffix)")
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig `file` (default: KUBECONFIG, ~/.kube/config, or the pod's account)")

	flags.StringVar(&f.redis.URL, "redis", "", "count in the Redis at this redis:// or rediss:// `URL`")
	flags.StringVar((*string)(&f.redis.Mode), "redis-mode", string(redisstore.Standalone), "standalone, sentinel or cluster")
	flags.StringVar(&f.redis.Prefix, "redis-prefix", "weir", "beginning of every key")
	flags.DurationVar(&f.redis.Timeout, "redis-timeout", redisstore.DefaultTimeout, "wait this long for Redis before the fail modes decide")
	flags.Var(&f.redisSize, "redis-memory-size", "memory of each Redis node, such as 512Mi, if Redis hides it or has a larger maxmemory")
	flags.StringVar(&f.redis.UsernameFile, "redis-username-file", "", "`file` with the name of an ACL user")
	flags.StringVar(&f.redis.PasswordFile, "redis-password-file", "", "`file` with the password of Redis")
	flags.StringVar(&f.redis.SentinelPasswordFile, "redis-sentinel-password-file", "", "`file` with the password of the Sentinels")
	flags.StringVar(&f.redis.CAFile, "redis-ca-file", "", "PEM `file` of the authorities to trust for rediss://")
	flags.StringVar(&f.redis.CertFile, "redis-cert-file", "", "PEM `file` of a client certificate for rediss://")
	flags.StringVar(&f.redis.KeyFile, "redis-key-file", "", "PEM `file` of that certificate's key")
	f.memorySize.Quantity = resource.MustParse("64Mi")
	flags.Var(&f.memorySize, "memory-store-size", "memory for the counters kept without Redis, or under failMode Local")

	flags.StringVar(&f.identityKeyFile, "identity-key-file", "", "`file` with the secret that keys identities' hashes; the same on every replica")
	flags.Func("jwt-issuer", "verify tokens of an issuer, given as `ISSUER=JWKS_URL_OR_FILE`; repeat it, or separate with spaces", f.addIssuers)
	addClientIPFlags(flags, &f.options.TrustedProxies, &f.options.ClientIPHeader)
	flags.BoolVar(&f.options.AllowRefunds, "allow-refunds", false, "accept adjustments with a negative cost")

	flags.StringVar(&f.httpAddr, "http-addr", "127.0.0.1:8080", "`address` of the JSON API and forward auth; empty turns a listener off")
	flags.StringVar(&f.grpcAddr, "grpc-addr", "127.0.0.1:8081", "`address` of Envoy's rate limit and ext_authz services")
	flags.StringVar(&f.appAddr, "app-addr", "", "`address` of the JSON API for apps that send a ServiceAccount token; it needs a cluster")
	flags.StringVar(&f.proxyAddr, "proxy-addr", "127.0.0.1:8000", "`address` of the proxy to --upstream")
	flags.StringVar(&f.metricsAddr, "metrics-addr", "127.0.0.1:9090", "`address` of /healthz, /readyz and /metrics")
	flags.StringVar(&f.adminAddr, "admin-addr", "127.0.0.1:9091", "`address` for weir usage, ban and the like; it asks for no credentials")
	flags.StringVar(&f.tenantAddr, "tenant-addr", "", "`address` for tenants' own commands, which come through the API server with a token; it needs a cluster")
	flags.StringVar(&f.upstream, "upstream", "", "proxy allowed requests to this `URL`")
	f.maxBody.Quantity = *resource.NewQuantity(exchange.DefaultMaxBody, resource.BinarySI)
	flags.Var(&f.maxBody, "max-body", "largest request body that the proxy or ext_proc reads for a policy")
	flags.StringVar(&f.tls.Cert, "tls-cert-file", "", "serve the http, grpc and app listeners over TLS with this PEM `file`, reloaded on change")
	flags.StringVar(&f.tls.Key, "tls-key-file", "", "PEM `file` of that certificate's key")
	flags.StringVar(&f.tls.ClientCA, "tls-client-ca-file", "", "on the http and grpc listeners, demand a client certificate from an authority in this PEM `file`")
	flags.DurationVar(&f.authTimeout, "auth-timeout", frontend.DefaultAuthTimeout, "answer nginx, Caddy and Envoy's ext_proc within this time; their own timeouts must be longer")
	flags.DurationVar(&f.drainDelay, "drain-delay", 0, "go on serving this long after a signal (default: 5s in a pod, else 0)")

	f.log.register(flags)
	flags.BoolVar(&f.options.LogIdentities, "log-identities", false, "put raw identities, which may be secrets, in the log")
}

func (f *enforcerFlags) addIssuers(text string) error {
	if f.jwtIssuers == nil {
		f.jwtIssuers = map[string]string{}
	}
	for pair := range strings.FieldsSeq(text) {
		issuer, keys, _ := strings.Cut(pair, "=")
		if issuer == "" || keys == "" {
			return errors.New("want ISSUER=JWKS_URL_OR_FILE")
		}
		if _, repeated := f.jwtIssuers[issuer]; repeated {
			return fmt.Errorf("issuer %q is given twice", issuer)
		}
		f.jwtIssuers[issuer] = keys
	}
	return nil
}

func addClientIPFlags(flags *pflag.FlagSet, trusted *[]netip.Prefix, header *string) {
	flags.Func("trusted-proxies", "read X-Forwarded-For through these comma-separated `CIDRs`", func(text string) error {
		for item := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
			network, err := netip.ParsePrefix(item)
			if addr, addrErr := netip.ParseAddr(item); addrErr == nil {
				network = netip.PrefixFrom(addr, addr.BitLen())
			} else if err != nil {
				return fmt.Errorf("%q is not an address or a CIDR, such as 10.0.0.0/8", item)
			}
			*trusted = append(*trusted, network)
		}
		return nil
	})
	flags.StringVar(header, "client-ip-header", "", "`header` in which --trusted-proxies name the client, such as CF-Connecting-IP")
}

// validate refuses flags that contradict each other, and settles the defaults that depend on others.
func (f *enforcerFlags) validate(flags *pflag.FlagSet) error {
	if !flags.Changed("drain-delay") && os.Getenv("KUBERNETES_SERVICE_HOST") != "" {
		f.drainDelay = podDrainDelay
	}
	switch r := f.redis; {
	case len(f.policies) == 0 && r.URL == "":
		return errors.New("give --policies to read files, or --redis to serve a cluster's policies")
	// A URL that a script left empty must not have each replica count alone.
	case r.URL == "" && (r.Mode != redisstore.Standalone || r.UsernameFile+r.PasswordFile+r.SentinelPasswordFile+r.CAFile+r.CertFile+r.KeyFile != ""):
		return errors.New("--redis-mode and the --redis-*-file flags need --redis; without it, counters are in memory")
	case f.appAddr != "" && len(f.policies) > 0:
		return errors.New("--app-addr verifies a cluster's ServiceAccount tokens, and with --policies there is no cluster: use --http-addr")
	case f.tenantAddr != "" && len(f.policies) > 0:
		return errors.New("--tenant-addr verifies a cluster's ServiceAccount tokens, and with --policies there is no cluster: use --admin-addr")
	case f.upstream != "" && f.proxyAddr == "":
		return errors.New("--upstream needs a --proxy-addr")
	case (f.tls.Cert == "") != (f.tls.Key == ""):
		return errors.New("--tls-cert-file and --tls-key-file go together")
	case f.tls.ClientCA != "" && f.tls.Cert == "":
		return errors.New("--tls-client-ca-file needs --tls-cert-file and --tls-key-file")
	case f.redis.Timeout <= 0 || f.authTimeout <= 0:
		return errors.New("--redis-timeout and --auth-timeout must be above 0")
	case flags.Changed("redis-memory-size") && r.URL == "":
		return errors.New("--redis-memory-size needs --redis")
	case flags.Changed("redis-memory-size") && f.redisSize.Value() < 1<<20:
		return errors.New("--redis-memory-size must be at least 1Mi: write a size such as 512Mi or 2Gi")
	case f.maxBody.Value() < 1<<10 || f.maxBody.Value() > 1<<30:
		return errors.New("--max-body must be from 1Ki to 1Gi: write a size such as 32Mi")
	case f.memorySize.Value() < 1<<20:
		return errors.New("--memory-store-size must be at least 1Mi")
	}
	return nil
}
