package command

import (
	"crypto/rand"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weir-dev/weir/internal/testenv"
)

const module = "github.com/weir-dev/weir"

// TestOutsideModule fetches this checkout as Git would serve it, runs the program in docs/go.md, and installs the command.
func TestOutsideModule(t *testing.T) {
	repo, app := t.TempDir(), t.TempDir()
	version := "v0.0.0-test" + strings.ToLower(rand.Text())
	// Under a Git hook, GIT_DIR would send the commit below to the real repository.
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "GIT_") })
	env = append(env, "GOPRIVATE=github.com/weir-dev", "GOBIN="+app, "GOWORK=off", "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+repo+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
	run := func(dir string, args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
		cmd.Dir = dir
		cmd.Env = env
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %v\n%s", args, err, output)
		}
		return string(output)
	}
	run(repo, "git", "init", "--quiet")
	run(repo, "git", "--work-tree", testenv.Path(), "add", "--all")
	run(repo, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--quiet", "--no-gpg-sign", "--no-verify", "--message=test")
	run(repo, "git", "tag", "--no-sign", version)
	cache := strings.TrimSpace(run(app, "go", "env", "GOMODCACHE"))
	t.Cleanup(func() { forget(t, cache, version) })

	page, err := os.ReadFile(testenv.Path("docs", "go.md"))
	testenv.Must(t, err)
	addr := testenv.FreeAddr(t)
	for file, language := range map[string]string{"main.go": "go", "policies.yaml": "yaml"} {
		block := regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindStringSubmatch(string(page))[1]
		testenv.Must(t, os.WriteFile(filepath.Join(app, file), []byte(strings.ReplaceAll(block, "127.0.0.1:3000", addr)), 0o600))
	}
	run(app, "go", "mod", "init", "example.com/app")
	run(app, "go", "get", module+"@"+version)
	run(app, "go", "build", "-mod=mod", "-o", "app")
	testenv.Start(t, testenv.Command{Path: filepath.Join(app, "app"), Dir: app, Ready: testenv.Listening(addr)})
	for _, want := range []int{200, 200, 200, 429} {
		expect(t, want, "http://"+addr+"/posts", "")
	}

	run(app, "go", "install", module+"/cmd/weir@"+version)
	if got := run(app, filepath.Join(app, "weir"), "version"); !strings.Contains(got, version) {
		t.Errorf("weir version printed %q, want %s", got, version)
	}
}

// forget takes one version of Weir, and the clone that it came from, out of the module cache.
func forget(t *testing.T, cache, version string) {
	downloads := filepath.Join(cache, "cache", "download", module, "@v")
	paths, _ := filepath.Glob(filepath.Join(downloads, version+".*"))
	paths = append(paths, filepath.Join(downloads, "list"), filepath.Join(cache, module+"@"+version))
	clones, _ := filepath.Glob(filepath.Join(cache, "cache", "vcs", "*.info"))
	for _, info := range clones {
		if origin, _ := os.ReadFile(info); strings.HasSuffix(string(origin), "https://"+module) {
			clone := strings.TrimSuffix(info, ".info")
			paths = append(paths, clone, clone+".lock", info)
		}
	}
	for _, path := range paths {
		// The cache's folders are read-only.
		_ = filepath.WalkDir(path, func(path string, _ fs.DirEntry, _ error) error { return os.Chmod(path, 0o700) })
		testenv.Must(t, os.RemoveAll(path))
	}
}
