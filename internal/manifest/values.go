package manifest

import (
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
)

// valueCheck is one run of the API server's OpenAPI validator, whose time grows
// with the square of the errors that it finds: a long list of wrong values would
// take minutes. So this one passes over list items once maxProblems have failed.
type valueCheck struct {
	schema   *spec.Schema
	failures int
}

func (c *valueCheck) gaveUp() bool { return c.failures >= maxProblems }

func (c *valueCheck) Validate(value any, _ ...validation.ValidationOption) *validate.Result {
	return c.validator(c.schema, "").Validate(value)
}

func (c *valueCheck) validator(schema *spec.Schema, path string) validate.ValueValidator {
	return validate.NewSchemaValidator(schema, nil, path, strfmt.Default, func(o *validate.SchemaValidatorOptions) {
		o.NewValidatorForField = func(_ string, s *spec.Schema, _ any, path string, _ strfmt.Registry, _ ...validate.Option) validate.ValueValidator {
			return c.validator(s, path)
		}
		o.NewValidatorForIndex = func(_ int, s *spec.Schema, _ any, path string, _ strfmt.Registry, _ ...validate.Option) validate.ValueValidator {
			return itemCheck{c.validator(s, path), c}
		}
	})
}

type itemCheck struct {
	validate.ValueValidator
	run *valueCheck
}

func (c itemCheck) Validate(item any) *validate.Result {
	if c.run.gaveUp() {
		return &validate.Result{}
	}
	result := c.ValueValidator.Validate(item)
	if result.HasErrors() {
		c.run.failures++
	}
	return result
}
