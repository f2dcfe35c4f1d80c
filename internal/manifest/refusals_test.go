package manifest_test

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weir-dev/weir/internal/manifest"
	"github.com/weir-dev/weir/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite the messages in testdata/refused")

func load(text string) (manifest.Result, manifest.Problems) {
	result, err := manifest.Load([]string{manifest.Stdin}, strings.NewReader(text), "")
	problems, _ := errors.AsType[manifest.Problems](err)
	return result, problems
}

// verdict returns the problems in a text as sorted lines of "FIELD: MESSAGE".
func verdict(text string) []string {
	_, problems := load(text)
	var lines []string
	for _, p := range problems {
		lines = append(lines, p.Field+": "+p.Message)
	}
	slices.Sort(lines)
	return lines
}

const separator = "---\n"

// Each document in testdata/refused begins with its messages, as comments.
func TestRefusals(t *testing.T) {
	files, _ := filepath.Glob("testdata/refused/*.yaml")
	if len(files) == 0 {
		t.Fatal("no manifests")
	}
	comments := regexp.MustCompile(`^(# .*\n)*`)
	for _, file := range files {
		data, err := os.ReadFile(file)
		testenv.Must(t, err)
		docs := strings.Split(string(data), separator)
		for i, doc := range docs {
			want, lines := comments.FindString(doc), verdict(doc)
			got := "# " + strings.Join(lines, "\n# ") + "\n"
			if len(lines) == 0 || got != want && !*update {
				t.Errorf("%s:\n%sgot:\n%s", file, doc, got)
			}
			docs[i] = got + strings.TrimPrefix(doc, want)
		}
		if *update {
			testenv.Must(t, os.WriteFile(file, []byte(strings.Join(docs, separator)), 0o600))
		}
	}
}
