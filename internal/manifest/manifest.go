// Package manifest turns YAML and JSON files into rule sets, without a cluster.
//
// A file must be accepted or refused exactly as a cluster would, so the package has
// no rules of its own for a policy. It runs the embedded CRDs through the API server's
// validators, and then assembles the sets as the controller does. Each problem is
// reported with its file, line and field.
package manifest

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/ruleset"
	"github.com/weir-dev/weir/internal/warning"
)

// Result is what some files hold.
type Result struct {
	// Sets has one set for each namespace, by name: those that are declared,
	// those that hold a policy or a part of the route table, and the default one. It is nil if there is any problem.
	Sets []*ruleset.Set
	// Files, Policies and Skipped count the files, the policies in them, valid or not, and the documents of other kinds.
	Files, Policies, Skipped int

	// Unmet lists the targets that the files cannot lead a request to.
	Unmet Problems

	objects         []*object
	gatewayWarnings Problems
}

// Warnings lists the likely slips in the policies that have no problem. They do not keep a policy from being enforced.
func (r *Result) Warnings() Problems {
	warnings := slices.Concat(r.gatewayWarnings, r.unknownReplacements(), r.raisableCeilings())
	for _, o := range r.objects {
		if o.spec == nil || len(o.problems) > 0 {
			continue
		}
		found := warning.Check(&o.spec.RateLimitPolicySpec)
		for _, w := range found[:min(len(found), maxProblems)] {
			warnings = append(warnings, o.problem(w.Field, w.Message))
		}
	}
	warnings.sort()
	return warnings
}

// Load is Read and then Parse.
func Load(paths []string, stdin io.Reader, defaultNamespace string) (Result, error) {
	return Read(paths, stdin).Parse(defaultNamespace)
}

// Parse judges everything in the tree. A RateLimitPolicy that names no namespace
// is in defaultNamespace, or else in "default". The error is Problems, and has all of them.
func (t *Tree) Parse(defaultNamespace string) (Result, error) {
	p := parser{
		defaultNamespace: cmp.Or(defaultNamespace, metav1.NamespaceDefault),
		defined:          map[objectKey]*object{},
		problems:         slices.Clone(t.Problems),
		gateways:         newGatewayObjects(),
	}
	aliases := aliasBudget(MaxAliasBytes)
	for _, file := range t.Files {
		aliases += aliasBudget(len(file.Data))
		for doc, err := range documents(file.Data, &aliases) {
			if err != nil {
				p.problems = append(p.problems, doc.syntaxProblem(file.Name, err))
				continue
			}
			p.add(file.Name, doc, "")
		}
	}
	sets := p.assemble()
	for _, o := range p.objects {
		p.problems = append(p.problems, o.problems...)
	}

	result := Result{Files: len(t.Files), Policies: p.policies, Skipped: p.skipped, objects: p.objects}
	result.Unmet, result.gatewayWarnings = p.unmet, p.gateways.warnings
	if len(p.problems) > 0 {
		p.problems.sort()
		return result, p.problems
	}
	result.Sets = sets
	return result, nil
}

type objectKey struct{ kind, namespace, name string }

type parser struct {
	defaultNamespace  string
	objects           []*object
	defined           map[objectKey]*object
	gateways          gatewayObjects
	problems, unmet   Problems
	policies, skipped int
}

// add takes in a document or a list's item. The items of a NamespaceList, say, need not state their kind.
func (p *parser) add(file string, doc document, itemKind string) {
	content, _ := doc.value.(map[string]any)
	apiVersion, _ := content["apiVersion"].(string)
	kind, _ := content["kind"].(string)
	kind = cmp.Or(kind, itemKind)
	array, isArray := doc.value.([]any)
	items, hasItems := content["items"].([]any)

	switch {
	case doc.value == nil:
	case isArray && slices.ContainsFunc(array, isWeirValue):
		_, line := doc.find("")
		p.problems = append(p.problems, Problem{File: file, Line: line,
			Message: "kubectl does not take a bare array of policies: put --- between them, or make them the items of a List"})
	case strings.HasSuffix(kind, "List") && (hasItems || content["items"] == nil):
		for i, item := range items {
			node, _ := doc.find(fmt.Sprintf("items[%d]", i))
			p.add(file, document{value: item, syntax: node, offset: doc.offset}, strings.TrimSuffix(kind, "List"))
		}
	case isWeir(apiVersion, kind), kind == namespaceKind && !strings.Contains(apiVersion, "/"):
		o := &object{document: doc, file: file, kind: kind}
		o.check(content, p.defaultNamespace)
		o.value = nil
		p.define(o)
	case isGatewayObject(apiVersion, kind) && len(doc.laterKinds()) == 0:
		p.gateways.add(&object{document: doc, file: file, kind: kind}, p.defaultNamespace)
	default:
		p.skipped++
		// Without its separator, the next document would replace a policy's kind.
		for _, line := range doc.laterKinds() {
			p.problems = append(p.problems, Problem{File: file, Line: line, Field: "kind", Message: missingSeparator})
		}
	}
}

// isWeir is true for a policy, and for a near miss, which must not pass for
// another kind and be skipped. Other projects have a RateLimitPolicy too.
func isWeir(apiVersion, kind string) bool {
	group, _, hasGroup := strings.Cut(strings.ToLower(apiVersion), "/")
	return group == v1alpha1.GroupVersion.Group || (schemas[kind] != nil && (!hasGroup || strings.Contains(group, "weir")))
}

func isWeirValue(value any) bool {
	content, _ := value.(map[string]any)
	return content["apiVersion"] == v1alpha1.GroupVersion.String()
}

func (p *parser) define(o *object) {
	p.objects = append(p.objects, o)
	if o.kind != namespaceKind {
		p.policies++
	}
	key := objectKey{o.kind, o.meta.Namespace, o.meta.Name}
	switch first := p.defined[key]; {
	case o.meta.Name == "":
	case first == nil:
		p.defined[key] = o
	case o.kind == namespaceKind && maps.Equal(o.meta.Labels, first.meta.Labels) && maps.Equal(o.meta.Annotations, first.meta.Annotations):
		// Files that are meant to stand alone often begin with the same Namespace.
	default:
		o.report("metadata.name", fmt.Sprintf("Duplicate value: %q: already defined at %s", o.meta.Name, first.problem("metadata.name", "").place()))
	}
}

// assemble builds each namespace's set, and reports what the controller would refuse.
// It includes the policies that have problems already, so that one run finds them all.
func (p *parser) assemble() []*ruleset.Set {
	inputs := map[string]*ruleset.Input{}
	input := func(namespace string) *ruleset.Input {
		if inputs[namespace] == nil {
			inputs[namespace] = &ruleset.Input{Namespace: metav1.ObjectMeta{Name: namespace}}
		}
		return inputs[namespace]
	}
	input(p.defaultNamespace)
	var cluster []v1alpha1.ClusterRateLimitPolicy
	var targeting []*object
	for _, o := range p.objects {
		switch {
		case p.defined[objectKey{o.kind, o.meta.Namespace, o.meta.Name}] != o:
		case o.kind == namespaceKind:
			input(o.meta.Name).Namespace = o.meta
		case o.spec == nil:
		case o.kind == v1alpha1.ClusterRateLimitPolicyKind:
			cluster = append(cluster, v1alpha1.ClusterRateLimitPolicy{ObjectMeta: o.meta, Spec: *o.spec})
		default:
			in := input(o.meta.Namespace)
			in.Policies = append(in.Policies, v1alpha1.RateLimitPolicy{ObjectMeta: o.meta, Spec: o.spec.RateLimitPolicySpec})
			if len(o.spec.TargetRefs) > 0 && len(o.problems) == 0 {
				targeting = append(targeting, o)
			}
		}
	}
	// Gateways that merely lie beside the policies must not move their requests to other namespaces.
	if len(targeting) > 0 {
		p.gateways.connectUnlabelled()
	}
	p.gateways.addTables(inputs, input)
	for _, o := range targeting {
		p.unmet = append(p.unmet, p.gateways.checkTargets(o, inputs[o.meta.Namespace])...)
	}

	var sets []*ruleset.Set
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		in := inputs[name]
		in.ClusterPolicies = cluster
		// The API server gives every Namespace this label, and selectors rely on it.
		metav1.SetMetaDataLabel(&in.Namespace, namespaceNameLabel, name)
		assembly := ruleset.Assemble(*in)
		sets = append(sets, assembly.Set)

		p.gateways.warnOfLeftOut(name, assembly.LeftOut)
		p.refuse(objectKey{namespaceKind, "", name}, assembly.HostErrors)
		for _, outcome := range assembly.Outcomes {
			switch {
			case outcome.Refusal == nil:
			case outcome.Cluster:
				p.refuse(objectKey{v1alpha1.ClusterRateLimitPolicyKind, "", outcome.Name}, outcome.Refusal.Errors)
			default:
				p.refuse(objectKey{v1alpha1.RateLimitPolicyKind, name, outcome.Name}, outcome.Refusal.Errors)
			}
		}
	}
	return sets
}

// refuse reports the errors that are news. The API server's rules overlap the
// controller's, and a cluster policy is judged again in every namespace.
func (p *parser) refuse(key objectKey, errs field.ErrorList) {
	if o := p.defined[key]; o != nil {
		o.reportAll(slices.DeleteFunc(errs, func(err *field.Error) bool {
			// The API server refuses a missing rate itself, unless another problem has kept it from its rules.
			return o.faulted(err.Field) || len(o.problems) > 0 && err.BadValue == v1alpha1.Rate("")
		}))
	}
}
