package manifest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The limits on input. A policy's spec has one of its own, in ruleset.Compile.
const (
	MaxFileBytes  = 16 << 20
	MaxTotalBytes = 128 << 20
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Tree is what some paths held at one moment.
type Tree struct {
	Files []File
	// Dirs are the folders that were listed, with links resolved.
	Dirs []string
	// Problems are the files and folders that could not be read.
	Problems Problems
}

// File is the content of one file.
type File struct {
	// Name is the path as the user would write it, and Target the same with links resolved.
	Name, Target string
	Data         []byte
}

// Read reads files, and the .yaml, .yml and .json files below folders, in the
// order of their names. Within a folder it skips names that begin with a dot,
// such as .git and the ..data of a mounted ConfigMap. It follows links, and
// reads each file once. If stdin is nil, "-" is a name like any other.
func Read(paths []string, stdin io.Reader) *Tree {
	r := reader{seen: map[string]bool{}}
	for _, path := range paths {
		if path == Stdin && stdin != nil {
			r.report("<stdin>", r.add("<stdin>", "", stdin))
			continue
		}
		r.report(path, r.visit(path, true))
	}
	return &r.Tree
}

type reader struct {
	Tree
	seen  map[string]bool
	total int
}

func (r *reader) report(name string, err error) {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		r.Problems = append(r.Problems, Problem{File: name, Message: err.Error()})
	}
}

// visit reads a file or a folder. One that the user named is read whatever its name or type, so a pipe will do.
func (r *reader) visit(path string, named bool) error {
	wanted := named || slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
	info, err := os.Stat(path)
	switch {
	case r.total > MaxTotalBytes, !wanted && errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.IsDir() && !named && (!wanted || !info.Mode().IsRegular()):
		return nil
	}

	target, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	// A pipe's link leads nowhere, and yet it can be opened.
	if resolved, err := filepath.EvalSymlinks(target); err == nil {
		target = resolved
	}
	if r.seen[target] {
		return nil
	}
	r.seen[target] = true

	if info.IsDir() {
		r.Dirs = append(r.Dirs, target)
		return r.list(path)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return r.add(path, target, file)
}

func (r *reader) list(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			path := filepath.Join(dir, entry.Name())
			r.report(path, r.visit(path, false))
		}
	}
	return err
}

func (r *reader) add(name, target string, content io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(content, MaxFileBytes+1))
	r.total += len(data)
	switch {
	case err != nil:
		return err
	case r.total > MaxTotalBytes:
		return fmt.Errorf("the files so far hold more than %d MiB: name only the folders that hold policies", MaxTotalBytes>>20)
	case len(data) > MaxFileBytes:
		return fmt.Errorf("is larger than %d MiB: split it", MaxFileBytes>>20)
	}
	r.Files = append(r.Files, File{Name: name, Target: target, Data: data})
	return nil
}
