package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/ruleset"
)

const (
	namespaceKind      = "Namespace"
	namespaceNameLabel = "kubernetes.io/metadata.name"
	// maxProblems is how many are reported for one object.
	maxProblems = 100
)

// object is a policy or a Namespace, and what is wrong with it.
type object struct {
	document
	file, kind string
	meta       metav1.ObjectMeta
	// spec is nil for a Namespace, and for a policy whose spec has the wrong types.
	// A RateLimitPolicy fills only the embedded part.
	spec     *v1alpha1.ClusterRateLimitPolicySpec
	problems Problems
}

// problem returns a Problem at the line of a field.
func (o *object) problem(path, message string) Problem {
	_, line := o.find(path)
	return Problem{File: o.file, Line: line, Kind: o.kind, Namespace: o.meta.Namespace, Name: o.meta.Name, Field: path, Message: message}
}

func (o *object) report(path, message string) {
	if len(o.problems) < maxProblems {
		o.problems = append(o.problems, o.problem(path, message))
	}
}

// reportAt is report for a fault that is not on its field's first line.
func (o *object) reportAt(line int, path, message string) {
	if len(o.problems) < maxProblems {
		problem := o.problem(path, message)
		problem.Line = line
		o.problems = append(o.problems, problem)
	}
}

func (o *object) reportAll(errs field.ErrorList) {
	for _, err := range errs {
		// An error about the object as a whole has the path "<nil>".
		o.report(strings.TrimPrefix(err.Field, "<nil>"), err.ErrorBody())
	}
}

// faulted is true if something is already reported at, above or below a field.
func (o *object) faulted(path string) bool {
	return slices.ContainsFunc(o.problems, func(p Problem) bool { return within(p.Field, path) || within(path, p.Field) })
}

func within(inner, outer string) bool {
	rest, ok := strings.CutPrefix(inner, outer)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// check gives the verdict of the API server, to which kubectl would send the object.
func (o *object) check(content map[string]any, defaultNamespace string) {
	o.checkMetadata(content, defaultNamespace)
	// The values of joined documents are a mixture, so there is no point in judging them.
	if lines := o.laterKinds(); len(lines) > 0 {
		for _, line := range lines {
			o.reportAt(line, "kind", missingSeparator)
		}
		return
	}
	o.repeatedKeys(func(path *field.Path, line int) { o.reportAt(line, path.String(), "duplicate field: keep one") })
	if o.kind == namespaceKind {
		return
	}
	if version, _ := content["apiVersion"].(string); version != v1alpha1.GroupVersion.String() {
		o.reportAll(field.ErrorList{field.NotSupported(field.NewPath("apiVersion"), version, []string{v1alpha1.GroupVersion.String()})})
	}
	if schemas[o.kind] == nil {
		kinds := []string{v1alpha1.RateLimitPolicyKind, v1alpha1.ClusterRateLimitPolicyKind}
		o.reportAll(field.ErrorList{field.NotSupported(field.NewPath("kind"), o.kind, kinds)})
		return
	}
	o.checkSpec(content, schemas[o.kind]())
}

func (o *object) checkMetadata(content map[string]any, defaultNamespace string) {
	meta, found, unknown, err := objectmeta.GetObjectMetaWithOptions(content, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil {
		o.meta.Name, _, _ = unstructured.NestedString(content, "metadata", "name")
		o.report("metadata", fmt.Sprintf("%v; put names, labels and annotations that look like numbers or booleans in quotes", err))
		delete(content, "metadata")
		return
	}
	if found {
		o.meta = *meta
	}
	namespaced, validName := o.kind == v1alpha1.RateLimitPolicyKind, apivalidation.NameIsDNSSubdomain
	if o.kind == namespaceKind {
		validName = apivalidation.ValidateNamespaceName
	}
	// Kustomize gives every object of an unknown kind a namespace, and the API server drops it.
	if o.meta.Namespace = cmp.Or(o.meta.Namespace, defaultNamespace); !namespaced {
		o.meta.Namespace = ""
	}
	if o.meta.Name == "" && o.meta.GenerateName != "" {
		o.report("metadata.name", "Required value: counters are kept under the policy's name, so write one in place of generateName")
		return
	}
	for _, path := range unknown {
		o.report(path, "unknown field")
	}
	o.reportAll(apivalidation.ValidateObjectMeta(&o.meta, namespaced, validName, field.NewPath("metadata")))
}

func (o *object) checkSpec(content map[string]any, schema *schema) {
	unknown := schema.prune(content)
	// Compile draws the exact line. This spares the validators a spec that is far beyond it.
	if encoded, _ := json.Marshal(content["spec"]); len(encoded) > 2*ruleset.MaxSpecBytes {
		o.report("spec", fmt.Sprintf("Invalid value: is %d bytes as JSON, and may be %d: split it into several policies", len(encoded), ruleset.MaxSpecBytes))
		return
	}
	errs := schema.validate(content)
	for _, err := range errs {
		if want, known := schema.at(err.Field); known && err.Type == field.ErrorTypeTypeInvalid {
			node, _ := o.find(err.Field)
			if hint := shapeHint(err.Field, want, node); hint != "" {
				err.Detail += ": " + hint
			}
			// Pruning takes the fields of a misshapen value for unknown ones.
			unknown = slices.DeleteFunc(unknown, func(path string) bool { return within(path, err.Field) })
		}
	}
	for _, path := range unknown {
		message := "unknown field"
		if parent, _ := schema.at(path); len(parent.Properties) > 0 {
			message += ": the fields here are " + strings.Join(fieldsOf(parent.Structural), ", ")
		}
		o.report(path, message)
	}
	for _, err := range errs {
		o.reportWithKeys(err, content, schema)
	}

	fields, _ := content["spec"].(map[string]any)
	var spec v1alpha1.ClusterRateLimitPolicySpec
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &spec); err == nil {
		o.spec = &spec
	} else if len(errs) == 0 {
		o.report("spec", err.Error())
	}
}

// reportWithKeys reports an error. A CEL rule judges a map as a whole, so for a map it adds the keys at fault, and moves to the first one's line.
func (o *object) reportWithKeys(err *field.Error, content map[string]any, schema *schema) {
	var keys []string
	if want, known := schema.at(err.Field); known && want.isMap() && err.Type == field.ErrorTypeInvalid {
		value, _, _ := unstructured.NestedFieldNoCopy(content, strings.Split(err.Field, ".")...)
		entries, _ := value.(map[string]any)
		keys = want.keysAtFault(entries, err.Detail)
	}
	if len(keys) == 0 {
		o.reportAll(field.ErrorList{err})
		return
	}
	_, line := o.find(err.Field + "." + keys[0])
	o.reportAt(line, err.Field, fmt.Sprintf("%s; at fault: %.*s", err.ErrorBody(), maxQuoted, strings.Join(keys, ", ")))
}
