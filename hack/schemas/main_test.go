package main

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
	"sigs.k8s.io/yaml"

	"github.com/weir-dev/weir/internal/testenv"
)

func TestTheSchemaTakesASampleAndCatchesSlipsInIt(t *testing.T) {
	text, err := os.ReadFile(testenv.Path("config", "schemas", "ratelimitpolicy_v1alpha1.json"))
	testenv.Must(t, err)
	var schema spec.Schema
	testenv.Must(t, json.Unmarshal(text, &schema))
	sample, err := os.ReadFile(testenv.Path("config", "samples", "posting.yaml"))
	testenv.Must(t, err)

	check := func(old, slip string) error {
		var policy map[string]any
		testenv.Must(t, yaml.Unmarshal([]byte(strings.Replace(string(sample), old, slip, 1)), &policy))
		return validate.AgainstSchema(&schema, policy, strfmt.Default)
	}
	testenv.Must(t, check("", ""))
	for old, slip := range map[string]string{"capacity:": "capacty:", "1000/d": "1000 a day", "POST": "post", "TokenBucket": "Bucket", "v1alpha1": "v1"} {
		if check(old, slip) == nil {
			t.Errorf("%q passed in place of %q", slip, old)
		}
	}
}
