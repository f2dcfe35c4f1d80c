package manifest_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/weir-dev/weir/internal/manifest"
	"github.com/weir-dev/weir/internal/testenv"
)

const policy = `apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata:
  name: posting
spec:
  limits:
    - name: burst
      algorithm: TokenBucket
      rate: 2/s
`

func edit(oldAndNew ...string) string { return strings.NewReplacer(oldAndNew...).Replace(policy) }

func asJSON(t *testing.T, text string) string {
	data, err := yaml.YAMLToJSON([]byte(text))
	testenv.Must(t, err)
	return string(data)
}

func asItem(text string) string {
	return "- " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n  ") + "\n"
}

// contents lists each set as its namespace and its policies' names.
func contents(result manifest.Result) string {
	var sets []string
	for _, set := range result.Sets {
		names := []string{set.Namespace + ":"}
		for _, entry := range set.Policies {
			names = append(names, entry.Name)
		}
		sets = append(sets, strings.Join(names, " "))
	}
	return strings.Join(sets, "; ")
}

func TestEveryWayToSaveAPolicyGivesTheSameSet(t *testing.T) {
	clean, problems := load(policy)
	if problems != nil || contents(clean) != "default: posting" {
		t.Fatalf("got %q, %v", contents(clean), problems)
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(policy)
	testenv.Must(t, err)
	tabbed, err := json.MarshalIndent(json.RawMessage(asJSON(t, policy)), "", "\t")
	testenv.Must(t, err)

	for name, text := range map[string]string{
		"CRLF":             strings.ReplaceAll("---\n"+policy+"---\n", "\n", "\r\n"),
		"BOM":              "\ufeff---\n" + policy,
		"UTF-16":           utf16,
		"no final newline": strings.TrimSpace(policy),
		"empty documents":  "# one\n---\n---\n\n--- # two\n" + policy + "...\n---\n# three\n",
		"other kinds": "kind: ConfigMap\napiVersion: v1\ndata: {a: 1, a: 2}\n---\nreplicas: 2\n---\n[1, 2]\n---\n" + policy +
			"---\napiVersion: kuadrant.io/v1\nkind: RateLimitPolicy\n---\napiVersion: cloud.example/v1\nkind: Namespace\n",
		"JSON":         "\ufeff" + string(tabbed),
		"JSON stream":  `{"kind": "Secret", "text": "\ud83d\ude00"}` + asJSON(t, policy) + "\n{}",
		"List":         "apiVersion: v1\nkind: List\nitems:\n" + asItem(policy) + asItem("kind: List\nitems: []"),
		"a typed list": "apiVersion: weir.dev/v1alpha1\nkind: RateLimitPolicyList\nitems:\n" + asItem(policy),
		"a status":     policy + "status: {conditions: [{type: Ready}]}\n",
	} {
		got, problems := load(text)
		if problems != nil || len(got.Sets) != 1 || !slices.Equal(got.Sets[0].Encode(), clean.Sets[0].Encode()) {
			t.Errorf("%s: got %q, %v", name, contents(got), problems)
		}
	}
}

func TestProblemsSayWhereTheyAre(t *testing.T) {
	const object = ": RateLimitPolicy default/posting: "
	bad := edit("2/s", "fast")
	namespace := "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: shop\n"
	filter := edit("TokenBucket", "BloomFilter", "2/s", "1/d\n      capacity: 100000000\n      identity: [{header: A}]")
	for name, c := range map[string]struct {
		text string
		want []string // The beginning of each line, after the file's name.
	}{
		"a later document": {"---\n# one\n---\n---\n" + bad, []string{"13" + object + "spec.limits[0].rate: Invalid value"}},
		"a list's item":    {"kind: List\nitems:\n- {}\n" + asItem(bad), []string{"12" + object + "spec.limits[0].rate"}},
		"a JSON stream":    {"{\n}\n\n" + asJSON(t, bad), []string{"4" + object + "spec.limits[0].rate"}},
		"a missing field":  {edit("      rate: 2/s\n", ""), []string{"7" + object + "spec.limits[0].rate: Required value"}},
		"a repeated key":   {policy + "      rate: 9/s\n", []string{"10" + object + "spec.limits[0].rate: duplicate field"}},
		"a repeated key in JSON": {
			strings.Replace(asJSON(t, policy), `"rate"`, `"rate": "9/s", "rate"`, 1), []string{"1" + object + "spec.limits[0].rate: duplicate field"},
		},
		"a missing separator": {"kind: Service\n" + policy, []string{"3" + object + "kind: duplicate field"}},
		"a policy swallowed by another kind": {
			policy + "apiVersion: v1\nkind: Service\n", []string{"11: kind: duplicate field"},
		},
		"syntax":           {policy + "---\na: 1\n\tb: 2\n---\n" + edit("posting", "Posting"), []string{"12: not valid YAML", "17: RateLimitPolicy default/Posting: metadata.name"}},
		"cut-off JSON":     {asJSON(t, policy) + "\n{\"kind\"", []string{"1: not valid YAML or JSON: text follows"}},
		"a bare array":     {asItem(policy), []string{"1: kubectl does not take a bare array"}},
		"another version":  {edit("v1alpha1", "v1"), []string{"1" + object + "apiVersion: Unsupported value"}},
		"another domain":   {edit("weir.dev", "weir.io"), []string{"1" + object + "apiVersion: Unsupported value"}},
		"no group":         {edit("weir.dev/", ""), []string{"1" + object + "apiVersion: Unsupported value"}},
		"a misspelt kind":  {edit("RateLimit", "Ratelimit"), []string{"2: RatelimitPolicy posting: kind: Unsupported value"}},
		"metadata's field": {edit("  name: posting", "  name: posting\n  namspace: a"), []string{"5" + object + "metadata.namspace: unknown field"}},
		"a numeric label":  {edit("  name: posting", "  name: posting\n  labels: {v: 1}"), []string{"3: RateLimitPolicy posting: metadata: "}},
		"a generated name": {edit("name: posting", "generateName: p-"), []string{"3: RateLimitPolicy default/: metadata.name: Required value"}},
		"a policy twice": {
			policy + "---\n" + edit("posting", "posting\n  namespace: default"),
			[]string{"14" + object + `metadata.name: Duplicate value: "posting": already defined at <stdin>:4`},
		},
		"a Namespace twice, differently": {
			namespace + "---\n" + namespace + "---\n" + namespace + "  labels: {a: b}\n", []string{"14: Namespace shop: metadata.name: Duplicate value"},
		},
		"a host claim": {
			namespace + "  annotations:\n    weir.dev/hosts: https://shop.example\n", []string{"5: Namespace shop: metadata.annotations[weir.dev/hosts]: Invalid value"},
		},
		"the API server's and the controller's at once": {
			bad + "  routes: [{pathRegex: (}]\n  failmode: Open\n",
			[]string{"9" + object + "spec.limits[0].rate", "10" + object + "spec.routes[0].pathRegex", "11" + object + "spec.failmode: unknown field"},
		},
		"filters that fit only one by one": {
			filter + "---\n" + strings.Replace(filter, "posting", "second", 1), []string{"18: RateLimitPolicy default/second: spec.limits: Forbidden"},
		},
		"an oversized spec":       {policy + "  routes: [" + strings.Repeat("1,", 100_000) + "]\n", []string{"5" + object + "spec: Invalid value: is 200"}},
		"an oversized file":       {strings.Repeat("#", manifest.MaxFileBytes+1), []string{" is larger than 16 MiB"}},
		"a key with a line break": {policy + `"a\nb": 1`, []string{"10" + object + "a\ufffdb: unknown field"}},
	} {
		result, problems := load(c.text)
		if result.Sets != nil || !slices.EqualFunc(problems, c.want, func(p manifest.Problem, want string) bool {
			return strings.HasPrefix(p.String(), "<stdin>:"+want)
		}) {
			t.Errorf("%s: got\n%v\nwant\n%s", name, problems, strings.Join(c.want, "\n"))
		}
	}
}

func TestClusterPoliciesSelectAmongTheNamespacesInTheFiles(t *testing.T) {
	cluster := func(name, labels string) string {
		return edit("kind: ", "kind: Cluster", "posting", name, "spec:", "spec:\n  namespaceSelector: {matchLabels: {"+labels+"}}")
	}
	result, problems := load(strings.Join([]string{
		"apiVersion: v1\nkind: NamespaceList\nitems: [{metadata: {name: shop, labels: {tier: free}, annotations: {weir.dev/hosts: shop.example}}}]\n",
		edit("posting", "posting\n  namespace: forum"),
		cluster("by-label", "tier: free"),
		cluster("by-name", "kubernetes.io/metadata.name: forum"),
	}, separator))
	if want := "default:; forum: by-name posting; shop: by-label"; problems != nil || contents(result) != want {
		t.Fatalf("got %q, %v, want %q", contents(result), problems, want)
	}
	if hosts := result.Sets[2].Hosts; !slices.Equal(hosts, []string{"shop.example"}) {
		t.Errorf("shop claims %q", hosts)
	}
}

func TestFoldersAreReadAtAnyDepthAndEachFileOnce(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"a.yaml": edit("posting", "a"), "deep/er/b.YML": edit("posting", "b"), "c.json": asJSON(t, edit("posting", "c")),
		"..2027/d.yaml": edit("posting", "d"), "..2027/sub/e.yaml": edit("posting", "e"), "named.txt": edit("posting", "f"),
		".git/x.yaml": "{", ".#a.yaml": "{", "a.yaml~": "{", "README.md": "{",
	} {
		testenv.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		testenv.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	for link, target := range map[string]string{
		"..data": "..2027", "d.yaml": "..data/d.yaml", "sub": "..data/sub", "again.yaml": "a.yaml", "deep/loop": "..", "dangling": "nowhere",
	} {
		testenv.Must(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	result, err := manifest.Load([]string{dir, filepath.Join(dir, "a.yaml"), filepath.Join(dir, "named.txt")}, nil, "shop")
	if want := "shop: a b c d e f"; err != nil || contents(result) != want {
		t.Errorf("got %q, %v, want %q", contents(result), err, want)
	}
}

// The API server gives up on an object whose rules cost too much to run.
func TestTheLargestPoliciesFitTheRulesBudget(t *testing.T) {
	repeat := func(text string, n int) string { return "[" + strings.Repeat(text+",", n) + "]" }
	limits := func(when string, overrides int) string {
		var text strings.Builder
		head, _, _ := strings.Cut(policy, "    - name")
		text.WriteString(head)
		for i := range 16 {
			fmt.Fprintf(&text, "    - {name: l%d, algorithm: SlidingLog, rate: 1/s, overrides: %s}\n", i, repeat("{rate: 1/s, when: "+when+"}", overrides))
		}
		return text.String()
	}
	for name, text := range map[string]string{
		"conditions": limits(repeat("{header: A}", 8), 16),
		"ranges":     limits(repeat("{header: A, cidrs: "+repeat(`"::/0"`, 256)+"}", 2), 1),
		"paths":      policy + "  routes: " + repeat("{path: "+strings.Repeat("/a", 256)+"}", 64),
	} {
		if _, problems := load(text); problems != nil {
			t.Errorf("%s: %v", name, problems)
		}
	}
}

func TestALongListOfWrongValuesIsRefusedByItsFirstOnes(t *testing.T) {
	_, problems := load(policy + "  routes: [" + strings.Repeat("1,", 60_000) + "]\n")
	if len(problems) != 100 || !strings.Contains(problems.Error(), "spec.routes[0]: Invalid value") {
		t.Errorf("got %d problems, want 100, with one about the first route", len(problems))
	}
}

func FuzzLoad(f *testing.F) {
	for _, seed := range []string{policy, "kind: List\nitems:\n" + asItem(policy), "x: &x [*x]", "kind: List\ny: &y [{kind: Namespace}]\nitems: *y", `{"kind": "Namespace"}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if result, problems := load(text); (result.Sets == nil) == (problems == nil) {
			t.Errorf("got the sets %q and the problems %v, want one or the other", contents(result), problems)
		}
	})
}

func BenchmarkLoad1000Policies(b *testing.B) {
	sample, err := os.ReadFile(testenv.Path("config", "samples", "posting.yaml"))
	testenv.Must(b, err)
	var text strings.Builder
	for i := range 1000 {
		text.WriteString(strings.Replace(string(sample), "name: posting", fmt.Sprintf("name: p%d\n  namespace: n%d", i, i/10), 1) + separator)
	}
	for b.Loop() {
		if _, problems := load(text.String()); problems != nil {
			b.Fatal(problems)
		}
	}
}
