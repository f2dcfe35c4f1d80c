package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"

	"github.com/weir-dev/weir/internal/manifest"
)

func newValidate() *cobra.Command {
	var namespace string
	var strict bool
	cmd := &cobra.Command{
		Use:   "validate PATH...",
		Short: "Check policies without a cluster",
		Long: `Check policies without a cluster, by the rules of the API server and the controller.

A PATH is a file, a folder whose .yaml, .yml and .json files are read at any
depth, or - for standard input. Namespaces are checked too. Gateways, HTTPRoutes
and GRPCRoutes are read to check the policies' targets, and other kinds are
skipped. The paths are judged together, as one cluster's policies.

A warning is for what a cluster accepts but is probably a slip, such as a route
that an earlier one hides.

Exits with 0 if all is valid, 1 if not or if --strict meets a warning, and 2 if
the command line is wrong.`,
		Example: `  weir validate --strict policies/
  kustomize build overlays/prod | weir validate -
  kubectl get wrl,cwrl --all-namespaces -o yaml | weir validate - -o json`,
		Args: func(_ *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				return errors.New("name a file, a folder, or - for standard input")
			}
			if len(apivalidation.ValidateNamespaceName(namespace, false)) > 0 {
				return fmt.Errorf("%q is not the name of a namespace", namespace)
			}
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt),
	}
	cmd.Flags().StringVarP(&namespace, "namespace", "n", "default", "the namespace of policies that name none")
	cmd.Flags().BoolVar(&strict, "strict", false, "fail on warnings too")
	output := addOutputFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		endOnFirstSignal()
		result, err := manifest.Load(paths, cmd.InOrStdin(), namespace)
		v := validation{
			Files: result.Files, Policies: result.Policies, Skipped: result.Skipped,
			Problems: manifest.Problems{}, Warnings: append(manifest.Problems{}, result.Warnings()...),
		}
		v.Valid = err == nil && (!strict || len(v.Warnings) == 0)
		if err != nil && !errors.As(err, &v.Problems) {
			return err
		}
		if err := output.write(cmd.OutOrStdout(), v); err != nil || v.Valid {
			return err
		}
		return errReported
	}
	return cmd
}

type validation struct {
	Valid    bool              `json:"valid"`
	Files    int               `json:"files"`
	Policies int               `json:"policies"`
	Skipped  int               `json:"skipped"`
	Problems manifest.Problems `json:"problems"`
	Warnings manifest.Problems `json:"warnings"`
}

func (v validation) writeText(w io.Writer) {
	for _, problem := range v.Problems {
		fmt.Fprintln(w, problem)
	}
	for _, warning := range v.Warnings {
		warning.Message = "Warning: " + warning.Message
		fmt.Fprintln(w, warning)
	}
	fmt.Fprintf(w, "%s in %s: %s", counted(v.Policies, "policy", "policies"), counted(v.Files, "file", "files"), counted(len(v.Problems), "problem", "problems"))
	if len(v.Warnings) > 0 {
		fmt.Fprint(w, ", ", counted(len(v.Warnings), "warning", "warnings"))
	}
	if v.Skipped > 0 {
		fmt.Fprintf(w, " (skipped %s)", counted(v.Skipped, "document of another kind", "documents of other kinds"))
	}
	fmt.Fprintln(w)
}

func counted(n int, one, many string) string {
	switch n {
	case 0:
		return "no " + many
	case 1:
		return "1 " + one
	default:
		return fmt.Sprint(n, " ", many)
	}
}
