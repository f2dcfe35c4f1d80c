package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/manifest"
	"github.com/weir-dev/weir/internal/remote"
	"github.com/weir-dev/weir/internal/ruleset"
)

// byHost is the namespace that leaves the choice to the host, as in the rate limit service's domain.
const byHost = "*"

func newExplainCommand() *cobra.Command {
	var x explainer
	cmd := &cobra.Command{
		Use:   "explain [URL]",
		Short: "Show how the policies see a request",
		Long: `Show how the policies see a request: its namespace, which policies apply and why
the others do not, the identity, and the override. Nothing is charged. With a
cluster or --admin-addr, an enforcer is asked which bans the request meets.

The URL may be a path alone. The policies are those of --policies, or else the
cluster's, as far as you may read them. Give --jwt-issuer, --trusted-proxies and
--default-namespace as the enforcers have them.

Exits with 0 if the request is explained, 1 if it cannot be or --expect fails,
and 2 if the command line is wrong.`,
		Example: `  weir explain --policies policies/ -X POST /posts --ip 203.0.113.5
  weir explain 'https://forum.example/search?q=weir' -H 'X-Api-Key: k1'
  weir explain /login -H 'Content-Type: application/json' -d '{"username": "ann"}'
  weir explain -n forum --route post_create --attribute user=42 -o json
  weir explain --policies policies/ -X POST /login --expect login --expect-not reads`,
		Args:              cobra.MatchAll(readEnvironment, x.request.setURL, x.checkStdin),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	x.register(cmd)
	output := addOutputFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		endOnFirstSignal()
		ctx, cancel := x.kube.bound(cmd.Context())
		defer cancel()
		report, err := x.explain(ctx, cmd.InOrStdin(), cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		return errors.Join(output.write(cmd.OutOrStdout(), report), x.checkExpectations(report))
	}
	return cmd
}

type explainer struct {
	request           requestFlags
	policies          []string
	expect, expectNot []string
	server            enforcerFlags
	adminConnection
}

func (x *explainer) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	x.request.register(flags)
	flags.StringSliceVar(&x.policies, "policies", nil, "read policies from these `paths`, files or folders or -, and use no cluster")
	flags.StringSliceVar(&x.expect, "expect", nil, "fail unless these `policies` apply")
	flags.StringSliceVar(&x.expectNot, "expect-not", nil, "fail unless these `policies` are there and do not apply")

	serverFlags := pflag.NewFlagSet("enforcer", pflag.ContinueOnError)
	x.server.register(serverFlags)
	for _, name := range []string{"jwt-issuer", "trusted-proxies", "client-ip-header", "default-namespace", "max-body"} {
		flags.AddFlag(serverFlags.Lookup(name))
	}
	x.registerIn(cmd, "namespace that the caller names, or * for none (default: the context's, if it sets one)")

	for _, name := range []string{"expect", "expect-not"} {
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, completeWith(func(ctx context.Context) ([]string, error) {
			if len(x.policies) == 0 {
				return x.kube.policyNames(ctx)
			}
			result, err := manifest.Load(x.policies, nil, "")
			return policyNamesOf(result.Sets), err
		})))
	}
}

func (x *explainer) checkStdin(*cobra.Command, []string) error {
	if slices.Contains(x.policies, manifest.Stdin) && slices.ContainsFunc(x.request.data, func(part bodyPart) bool { return part.text == "@-" }) {
		return errors.New("standard input can hold the policies or the body, but not both")
	}
	return nil
}

func (x *explainer) explain(ctx context.Context, stdin io.Reader, stderr io.Writer) (*explanationReport, error) {
	options, err := x.server.enforcerOptions(ctx, slog.New(slog.NewTextHandler(stderr, &slog.HandlerOptions{Level: slog.LevelWarn})))
	if err != nil {
		return nil, err
	}
	claims := &claimWatch{verifier: options.Tokens, issuers: x.server.jwtIssuers}
	options.Tokens = claims
	e, err := enforcer.New(options)
	if err != nil {
		return nil, err
	}

	request, report := &x.request.Request, new(explanationReport)
	if request.Body, err = x.request.data.read(request.Headers, stdin, x.server.maxBody.Value()); err != nil {
		return nil, err
	}
	var rules remote.Rules
	if len(x.policies) > 0 {
		request.Namespace = named(x.kube.namespace())
		var result manifest.Result
		result, err = manifest.Load(x.policies, stdin, cmp.Or(request.Namespace, options.DefaultNamespace))
		for _, target := range result.Unmet {
			rules.Gaps = append(rules.Gaps, fmt.Sprintf("Policy %s: %s", target.Name, target.Message))
		}
		if rules.Sets = result.Sets; err != nil {
			err = fmt.Errorf("the policies cannot be loaded:\n%w", err)
		}
	} else {
		rules, err = x.clusterRules(ctx, e, request)
	}
	if err != nil {
		return nil, err
	}
	if err := applyAll(e, rules.Sets); err != nil {
		return nil, err
	}

	report.Explanation = e.Explain(ctx, request)
	report.Notes = slices.Concat(rules.Gaps, claims.notes, claims.noteOnAudience(), notesOn(&report.Explanation, request, rules.Sets))
	x.addBans(ctx, request, report)
	return report, nil
}

func named(namespace string) string {
	if namespace == byHost {
		return ""
	}
	return namespace
}

// clusterRules settles the request's namespace, with the route table's help, and then reads that one's policies.
func (x *explainer) clusterRules(ctx context.Context, e *enforcer.Enforcer, request *enforcer.Request) (remote.Rules, error) {
	cluster, namespace, err := x.kube.connect()
	if errors.Is(err, errNoCluster) {
		err = fmt.Errorf("%w, or give --policies", err)
	}
	if err != nil {
		return remote.Rules{}, err
	}
	// A context that sets no namespace gives "default", which the user never chose.
	if x.kube.namespace() != "" || namespace != metav1.NamespaceDefault {
		request.Namespace = named(namespace)
	}
	candidates, err := cluster.Candidates(ctx, request.Namespace)
	if err != nil {
		return candidates, err
	}
	table, hasTable, err := cluster.RouteTable(ctx)
	if err != nil {
		return candidates, err
	}
	for _, set := range table {
		useCurrentClaims(set, candidates.Sets)
	}
	if err := applyAll(e, slices.Concat(candidates.Sets, table)); err != nil {
		return candidates, err
	}
	namespace = e.Explain(ctx, request).Namespace
	rules, err := cluster.RulesOf(ctx, namespace)
	if err != nil {
		return rules, fmt.Errorf("reading the policies of namespace %s: %w", namespace, errors.Join(err, gapsError(candidates.Gaps)))
	}
	useCurrentClaims(rules.Sets[0], candidates.Sets)
	rules.Gaps = append(candidates.Gaps, rules.Gaps...)
	if !hasTable && slices.ContainsFunc(rules.Sets[0].Policies, func(p ruleset.Entry) bool { return len(p.Spec.TargetRefs) > 0 }) {
		rules.Gaps = append(rules.Gaps, "You may not list the rule sets, so the request's route is unknown. Name it with --gateway-route.")
	}
	return rules, nil
}

// useCurrentClaims replaces a published set's claims, which may lag behind those that choose the namespace.
func useCurrentClaims(published *ruleset.Set, current []*ruleset.Set) {
	if at := slices.IndexFunc(current, func(set *ruleset.Set) bool { return set.Namespace == published.Namespace }); at >= 0 {
		published.Hosts = current[at].Hosts
	}
}

func gapsError(gaps []string) error {
	if len(gaps) == 0 {
		return nil
	}
	return errors.New(strings.Join(gaps, "\n"))
}

func applyAll(e *enforcer.Enforcer, sets []*ruleset.Set) error {
	for _, set := range sets {
		if err := e.Apply(set); err != nil {
			return err
		}
	}
	return nil
}

// notesOn points out the likely slips in a command line.
func notesOn(x *enforcer.Explanation, request *enforcer.Request, sets []*ruleset.Set) []string {
	var notes []string
	if request.Namespace != "" && x.ChosenBy != enforcer.ChosenByName {
		notes = append(notes, fmt.Sprintf("Namespace %s does not exist, so an enforcer ignores that name.", request.Namespace))
	}
	if at := slices.IndexFunc(sets, func(set *ruleset.Set) bool { return len(set.Policies) > 0 }); at >= 0 && len(x.Policies) == 0 {
		notes = append(notes, fmt.Sprintf("Other namespaces have policies: try --namespace %s.", sets[at].Namespace))
	}
	if headerValues(request.Headers, "X-Forwarded-For") != nil && x.ClientIP == ruleset.PlainAddress(request.IP) {
		notes = append(notes, "X-Forwarded-For changed nothing. It is read only if --ip is among the --trusted-proxies.")
	}
	return notes
}

func (x *explainer) checkExpectations(report *explanationReport) error {
	var errs []error
	for i, name := range slices.Concat(x.expect, x.expectNot) {
		at := slices.IndexFunc(report.Policies, func(p enforcer.PolicyExplanation) bool { return p.Name == name })
		switch expected := i < len(x.expect); {
		case at < 0:
			errs = append(errs, fmt.Errorf("policy %s was not found in namespace %s", name, report.Namespace))
		case expected && !report.Policies[at].Applies:
			errs = append(errs, fmt.Errorf("policy %s does not apply", name))
		case !expected && report.Policies[at].Applies:
			errs = append(errs, fmt.Errorf("policy %s applies", name))
		}
	}
	return errors.Join(errs...)
}

// claimWatch is a TokenVerifier that notes each claim that a bearer token was asked for in vain.
type claimWatch struct {
	verifier enforcer.TokenVerifier
	issuers  map[string]string
	notes    []string
	// audiences is the token's aud, if that was read. readOthers is true if another claim was asked for too.
	audiences  []string
	readOthers bool
}

// noteOnAudience gives the token's aud if it kept the enforcer from reading any other claim.
func (w *claimWatch) noteOnAudience() []string {
	if len(w.audiences) == 0 || w.readOthers {
		return nil
	}
	return []string{fmt.Sprintf("The token's aud is %q, so a jwtClaim with another audience is absent.", w.audiences)}
}

func (w *claimWatch) Claim(ctx context.Context, token, issuer, name string) []string {
	note := fmt.Sprintf("The token cannot be verified without --jwt-issuer %s=KEYS, so its claims are absent here, though an enforcer may see them.", issuer)
	if _, known := w.issuers[issuer]; known {
		values := w.verifier.Claim(ctx, token, issuer, name)
		if name == "aud" {
			w.audiences = values
		} else {
			w.readOthers = true
		}
		if len(values) > 0 {
			return values
		}
		note = fmt.Sprintf("Claim %s is absent: the token lacks it, has expired, or does not verify with the keys of %s.", name, issuer)
	}
	if !slices.Contains(w.notes, note) {
		w.notes = append(w.notes, note)
	}
	return nil
}
