package ruleset

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	strictjson "sigs.k8s.io/json"

	"github.com/weir-dev/weir/api/v1alpha1"
)

// Format is the version of the encoding that Encode writes and Decode reads.
const Format = 1

// Set is everything that an enforcer knows about one namespace.
type Set struct {
	Namespace string `json:"namespace"`
	// Revision rises with each change, not always by one.
	Revision int64 `json:"revision"`
	// Created is the age of the Namespace, which settles a tie between host claims.
	Created time.Time `json:"created,omitzero"`
	// Hosts are the namespace's claims, each HOST[/PREFIX].
	Hosts []string `json:"hosts,omitempty"`
	// Policies holds cluster policies first, and each kind by name.
	Policies []Entry `json:"policies,omitempty"`
	// Gateways and Routes are the namespace's part of the route table.
	Gateways []Gateway    `json:"gateways,omitempty"`
	Routes   []RouteShard `json:"routes,omitempty"`
}

// Entry is one version of one policy.
type Entry struct {
	Name string `json:"name"`
	// Cluster is true for a ClusterRateLimitPolicy.
	Cluster    bool      `json:"cluster,omitempty"`
	UID        types.UID `json:"uid,omitempty"`
	Generation int64     `json:"generation,omitempty"`
	// NamespaceSelector lets a cluster policy's last good version go on following label changes.
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
	// SharedCounters is true if every namespace draws on the same counters.
	SharedCounters bool `json:"sharedCounters,omitempty"`
	// Replaceable is true for a cluster policy that is a default.
	Replaceable bool                         `json:"replaceable,omitempty"`
	Spec        v1alpha1.RateLimitPolicySpec `json:"spec"`
}

// PolicyName is what answers, metrics and commands call a policy.
func PolicyName(name string, cluster bool) string {
	if cluster {
		return "cluster/" + name
	}
	return name
}

// document is the encoded form. The digest covers the set's own text, less its
// white space, so that it does not depend on how a reader would encode it.
type document struct {
	Format int             `json:"format"`
	Digest string          `json:"digest"`
	Set    json.RawMessage `json:"set"`
}

const indent = "  "

// Encode returns the set as indented JSON. Equal sets give equal bytes.
func (s *Set) Encode() []byte {
	set := marshal(s, "", "")
	return marshal(document{Format: Format, Digest: digest(set), Set: set}, "", indent)
}

// Decode reads what Encode wrote. It refuses another format, a text that was
// edited, and any field that it does not know: to ignore one could widen a rule.
func Decode(data []byte) (*Set, error) {
	var doc document
	err := unmarshal(data, &doc)
	// Another format may have other fields, and is the better explanation.
	if doc.Format != Format && (doc.Format != 0 || err == nil) {
		return nil, fmt.Errorf("the rule set has format %d, and this version of Weir reads format %d", doc.Format, Format)
	}
	if err != nil {
		return nil, err
	}
	var set Set
	if err := unmarshal(doc.Set, &set); err != nil {
		return nil, err
	}
	if digest(doc.Set) != doc.Digest {
		return nil, errors.New("the rule set does not match its digest: it was edited")
	}
	return &set, nil
}

// Outline reads what it can of the host claims and the route table of a set that Decode refuses. Without them, the
// requests for those hosts would pass under another namespace's policies, or under none.
func Outline(namespace string, data []byte) *Set {
	var doc struct {
		Set struct {
			Namespace string       `json:"namespace"`
			Created   time.Time    `json:"created"`
			Hosts     []string     `json:"hosts"`
			Gateways  []Gateway    `json:"gateways"`
			Routes    []RouteShard `json:"routes"`
		} `json:"set"`
	}
	// A field that cannot be read stays empty.
	_ = json.Unmarshal(data, &doc)
	if doc.Set.Namespace != namespace {
		return &Set{Namespace: namespace}
	}
	return &Set{Namespace: namespace, Created: doc.Set.Created, Hosts: doc.Set.Hosts, Gateways: doc.Set.Gateways, Routes: doc.Set.Routes}
}

func digest(set json.RawMessage) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256(marshal(set, "", "")))
}

func marshal[T any](value T, prefix, indent string) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(prefix, indent)
	if err := encoder.Encode(value); err != nil {
		panic(err) // Every value of this package's types has an encoding.
	}
	return text.Bytes()
}

func unmarshal[T any](data []byte, into *T) error {
	unknown, err := strictjson.UnmarshalStrict(data, into)
	if err := errors.Join(append(unknown, err)...); err != nil {
		return fmt.Errorf("the rule set is malformed: %w", err)
	}
	return nil
}
