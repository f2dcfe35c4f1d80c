package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/ruleset"
	"github.com/weir-dev/weir/internal/terminal"
)

func newPoliciesCommand() *cobra.Command {
	var kube kubectlFlags
	cmd := &cobra.Command{
		Use:   "policies [POLICY]",
		Short: "Show the policies in force in a namespace, cluster policies included",
		Long: `List the policies in force in a namespace, or print one in full.

The edit role in the namespace is enough to read the cluster policies that apply
there, which kubectl does not show to a tenant.`,
		Example: `  weir policies -n forum
  weir policies -n forum cluster/quota`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeWith(kube.policyNames),
	}
	kube.register(cmd, "namespace of the policies (default: the context's)")
	output := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cluster, namespace, err := kube.connect()
		if err != nil {
			return err
		}
		ctx, cancel := kube.bound(cmd.Context())
		defer cancel()
		rules, err := cluster.RulesOf(ctx, namespace)
		if err != nil {
			return err
		}
		report := policiesReport{Namespace: namespace, Policies: []ruleset.Entry{}, Notes: rules.Gaps, inFull: len(args) > 0}
		for _, entry := range rules.Sets[0].Policies {
			if len(args) == 0 || args[0] == ruleset.PolicyName(entry.Name, entry.Cluster) {
				report.Policies = append(report.Policies, entry)
			}
		}
		if report.inFull && len(report.Policies) == 0 {
			missing := fmt.Sprintf("namespace %s has no policy %q in force; it has %s", namespace, args[0], cmp.Or(strings.Join(policyNamesOf(rules.Sets), ", "), "none"))
			return gapsError(slices.Insert(rules.Gaps, 0, missing))
		}
		return output.write(cmd.OutOrStdout(), report)
	}
	return cmd
}

type policiesReport struct {
	Namespace string          `json:"namespace"`
	Policies  []ruleset.Entry `json:"policies"`
	Notes     []string        `json:"notes,omitempty"`
	inFull    bool
}

func (r policiesReport) writeText(w io.Writer) {
	defer writeNotes(w, r.Notes)
	if r.inFull {
		text, _ := yaml.Marshal(r.Policies[0]) // An entry was read from JSON, and so has an encoding.
		for line := range strings.Lines(string(text)) {
			fmt.Fprintln(w, terminal.Printable(strings.TrimSuffix(line, "\n")))
		}
		return
	}
	if len(r.Policies) == 0 {
		fmt.Fprintf(w, "There are no policies in namespace %s.\n", r.Namespace)
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "POLICY\tMODE\tLIMITS")
	for i := range r.Policies {
		entry := &r.Policies[i]
		var limits []string
		for _, l := range entry.Spec.Limits {
			limits = append(limits, l.Name+" "+cmp.Or(string(l.Rate), fmt.Sprint(l.Capacity, " at once")))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", ruleset.PolicyName(entry.Name, entry.Cluster), cmp.Or(entry.Spec.Mode, v1alpha1.ModeEnforce), terminal.Printable(strings.Join(limits, ", ")))
	}
	table.Flush()
}
