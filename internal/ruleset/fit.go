package ruleset

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// HostsAnnotation on a Namespace lists the hosts whose requests belong to it, as comma-separated HOST[/PREFIX].
const HostsAnnotation = "weir.dev/hosts"

const (
	// MaxSetBytes bounds an encoded set. It is what a ConfigMap holds.
	MaxSetBytes = 1 << 20

	// Hosts have room of their own, so that an annotation cannot push out a policy.
	maxHostBytes   = 31 << 10
	maxHeaderBytes = 1 << 10
	maxPolicyBytes = MaxSetBytes - maxHostBytes - maxHeaderBytes
)

// capacity is an amount of the things that a namespace can run out of.
type capacity struct {
	bytes, filterBytes, regexSize int64
}

// plus adds n times another amount.
func (b *capacity) plus(n int64, other capacity) capacity {
	return capacity{b.bytes + n*other.bytes, b.filterBytes + n*other.filterBytes, b.regexSize + n*other.regexSize}
}

// version is a valid entry and its cost.
type version struct {
	Entry
	size capacity
}

// fit places as many candidates as it can, the oldest first. What is published
// keeps its place, so a policy can grow only into room that nobody holds.
func (b *capacity) fit(candidates []*candidate) {
	slices.SortFunc(candidates, func(x, y *candidate) int {
		return cmp.Or(x.created.Compare(y.created), cmp.Compare(x.Name, y.Name))
	})
	for _, c := range candidates {
		if c.fallback != nil {
			_ = b.place(c, c.fallback)
		}
	}
	// A policy that shrinks makes room for one that was tried before it.
	for moved := true; moved; {
		moved = false
		for _, c := range candidates {
			before := c.placed
			if c.wanted != nil {
				c.shortage = b.place(c, c.wanted)
			}
			if c.placed == nil && c.fallback != nil {
				_ = b.place(c, c.fallback)
			}
			moved = moved || c.placed != before
		}
	}
}

// place puts v where the candidate's other version was, or says why it does not fit.
func (b *capacity) place(c *candidate, v *version) *field.Error {
	left := b.plus(-1, v.size)
	if c.placed != nil {
		left = left.plus(1, c.placed.size)
	}
	switch {
	case left.bytes < 0:
		return field.Forbidden(field.NewPath("spec"), fmt.Sprintf(
			"its %d bytes would take the namespace's rule set past %d MiB: shorten or delete policies",
			v.size.bytes, MaxSetBytes>>20))
	case left.filterBytes < 0:
		return field.Forbidden(field.NewPath("spec", "limits"), fmt.Sprintf(
			"its %d bytes of Bloom filters would take the namespace's past %d MiB: lower a capacity or raise a falsePositiveRate",
			v.size.filterBytes, MaxFilterBytes>>20))
	case left.regexSize < 0:
		return regexesDoNotFit(v.size.regexSize)
	}
	*b, c.placed = left, v
	return nil
}

func regexesDoNotFit(size int64) *field.Error {
	return field.Forbidden(field.NewPath("spec"), fmt.Sprintf(
		"its regexes, with a size of at least %d, would take the namespace's past %d: write path or pathPrefix where they will do, and * or + in place of a count such as {1000}",
		size, MaxNamespaceRegexSize))
}

// elementBytes is what a host, a policy or a part of the route table adds to an encoded set.
func elementBytes[T string | Entry | Gateway](element T) int64 {
	const margin = indent + indent + indent
	return int64(len(margin) + len(marshal(element, margin, indent)) + len(","))
}

// hostClaims returns the annotation's valid claims, and says what is wrong with the others.
func hostClaims(annotation string) (hosts []string, errs field.ErrorList) {
	path := field.NewPath("metadata", "annotations").Key(HostsAnnotation)
	room := int64(maxHostBytes)
	for claim := range strings.SplitSeq(annotation, ",") {
		if claim = strings.TrimSpace(claim); claim == "" {
			continue
		}
		if room -= elementBytes(claim); room < 0 {
			return hosts, append(errs, field.Invalid(path, claim, fmt.Sprintf(
				"this claim and those after it are past the %d KiB that a namespace's hosts may take: use a wildcard", maxHostBytes>>10)))
		}
		if _, err := ParseHostClaim(claim); err != nil {
			errs = append(errs, field.Invalid(path, claim, err.Error()))
			continue
		}
		hosts = append(hosts, claim)
	}
	return hosts, errs
}
