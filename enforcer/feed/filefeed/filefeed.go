// Package filefeed gives an enforcer the policies in some files, and follows edits to them.
//
// The files hold the same YAML as a cluster would, and are judged by the same
// rules. They are applied together or not at all: while any has a problem, the
// last good rules stay in force.
package filefeed

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/manifest"
	"github.com/weir-dev/weir/internal/ruleset"
)

const (
	// debounce is how long the files must stay unchanged before they are applied,
	// since the first half of a file can be valid by itself.
	debounce = 250 * time.Millisecond
	// rereadInterval bounds the wait where events do not arrive, as on network file systems.
	rereadInterval = 10 * time.Second
)

// Options says where the policies are.
type Options struct {
	// Paths are files, and folders whose .yaml, .yml and .json files are read at any depth.
	// Namespace objects are read too, for their labels and host claims, and so are Gateways and their routes. Other kinds are skipped.
	Paths []string
	// DefaultNamespace holds the policies that name no namespace. Default: the enforcer's default namespace.
	DefaultNamespace string
	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

// Feed keeps an enforcer's rules equal to some files.
type Feed struct {
	enforcer *enforcer.Enforcer
	opts     Options
	reread   time.Duration
	// seen is the last reading. judged is the last one that was applied or refused. applied is the one in force.
	seen, judged, applied *manifest.Tree
	sets                  map[string]*ruleset.Set
}

// Load applies the files to e. Its error names every problem in them, by file, line and field.
func Load(e *enforcer.Enforcer, opts Options) (*Feed, error) {
	if len(opts.Paths) == 0 {
		return nil, errors.New("no policy file or folder is named")
	}
	opts.DefaultNamespace = cmp.Or(opts.DefaultNamespace, e.DefaultNamespace())
	opts.Logger = cmp.Or(opts.Logger, slog.Default())
	tree := manifest.Read(opts.Paths, nil)
	f := &Feed{
		enforcer: e, opts: opts, reread: rereadInterval,
		seen: tree, judged: tree, applied: &manifest.Tree{}, sets: map[string]*ruleset.Set{},
	}
	if err := f.apply(tree); err != nil {
		return nil, fmt.Errorf("the policies cannot be loaded:\n%w", err)
	}
	return f, nil
}

// Run applies each change to the files, until ctx ends. It fails only if it cannot begin to watch.
func (f *Feed) Run(ctx context.Context) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return fmt.Errorf("watching the policy files: %w", err)
	}
	defer watcher.Close()

	// The first reading catches what changed since Load.
	timer, soon := time.NewTimer(0), true
	defer timer.Stop()
	for {
		var changed bool
		select {
		case <-ctx.Done():
			return nil
		case event := <-watcher.Events:
			changed = f.concerns(event)
		case err := <-watcher.Errors:
			f.opts.Logger.Warn("watching the policy files", "error", err)
			changed = true
		case <-timer.C:
			// The watch starts before the reading, so that an edit between the two is not missed.
			f.watch(watcher)
			changed, soon = !f.poll(), false
			timer.Reset(f.reread)
		}
		if changed && !soon {
			timer.Reset(debounce)
			soon = true
		}
	}
}

// watch watches folders, because a watch on a file ends when an editor or the kubelet replaces it.
func (f *Feed) watch(watcher *fsnotify.Watcher) {
	dirs := map[string]bool{}
	for _, dir := range f.seen.Dirs {
		dirs[dir] = true
	}
	for _, file := range f.seen.Files {
		dirs[filepath.Dir(file.Target)] = true
	}
	for _, path := range f.opts.Paths {
		if path, err := filepath.Abs(path); err == nil {
			if parent, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
				dirs[parent] = true
			}
		}
	}
	// Errors are ignored: the periodic reading covers a folder that is gone or cannot be watched.
	for _, dir := range watcher.WatchList() {
		if !dirs[dir] {
			_ = watcher.Remove(dir)
		}
	}
	for dir := range dirs {
		_ = watcher.Add(dir)
	}
}

// concerns is false for writes to other files in a watched folder, such as the enforcer's own log.
func (f *Feed) concerns(event fsnotify.Event) bool {
	return event.Op != fsnotify.Write || len(f.seen.Problems) > 0 ||
		slices.ContainsFunc(f.seen.Files, func(file manifest.File) bool { return file.Target == event.Name })
}

// poll reads the files, and reports whether they are the same as at the last reading.
// If so, it applies them, unless it has already applied or refused this content.
func (f *Feed) poll() (stable bool) {
	tree := manifest.Read(f.opts.Paths, nil)
	if !same(tree, f.seen) {
		f.seen = tree
		return false
	}
	if !same(tree, f.judged) {
		f.judged = f.seen
		if err := f.apply(f.seen); err != nil {
			f.opts.Logger.Error("the policy files were refused, and the last good rules stay in force", "error", err)
		}
	}
	return true
}

func same(a, b *manifest.Tree) bool {
	return slices.Equal(a.Dirs, b.Dirs) && slices.Equal(a.Problems, b.Problems) &&
		slices.EqualFunc(a.Files, b.Files, func(a, b manifest.File) bool {
			return a.Name == b.Name && a.Target == b.Target && bytes.Equal(a.Data, b.Data)
		})
}

func (f *Feed) apply(tree *manifest.Tree) error {
	if err := f.refuseEmptied(tree); err != nil {
		return err
	}
	result, err := tree.Parse(f.opts.DefaultNamespace)
	if err != nil {
		return err
	}
	current := map[string]bool{}
	for _, set := range result.Sets {
		current[set.Namespace] = true
		if last := f.sets[set.Namespace]; last != nil {
			if set.Revision = last.Revision; bytes.Equal(set.Encode(), last.Encode()) {
				continue
			}
			set.Revision++
		}
		if err := f.enforcer.Apply(set); err != nil {
			return fmt.Errorf("namespace %s: %w", set.Namespace, err)
		}
		f.sets[set.Namespace] = set
	}
	for namespace := range f.sets {
		if !current[namespace] {
			f.enforcer.Remove(namespace)
			delete(f.sets, namespace)
		}
	}
	f.applied = tree

	for _, target := range result.Unmet {
		f.opts.Logger.Warn("a policy meets a target's requests only if the gateway names the target", "cause", target)
	}
	if result.Policies == 0 {
		f.opts.Logger.Warn("the policy files hold no policy, so nothing is limited", "paths", f.opts.Paths)
	} else {
		f.opts.Logger.Info("policies loaded", "policies", result.Policies, "files", result.Files)
	}
	return nil
}

// refuseEmptied guards against `generate > file`, which empties the file at
// once, and fills it late or, if the command fails, never.
func (f *Feed) refuseEmptied(tree *manifest.Tree) error {
	for _, file := range tree.Files {
		if len(file.Data) == 0 && slices.ContainsFunc(f.applied.Files, func(was manifest.File) bool {
			return was.Name == file.Name && len(was.Data) > 0
		}) {
			return fmt.Errorf("%s: has become empty: to remove its policies, delete the file or leave a comment in it", file.Name)
		}
	}
	return nil
}
