// SPDX-License-Identifier: MIT

package perfattach

import (
	"fmt"
	"io"
	"runtime"

	"perfattach.invalid/perfattach/internal/raw"
)

// MaxProfileBytes is the most bytes of a profile's file, both as it is and unzipped.
const MaxProfileBytes = raw.PERFATTACH_READ_MAX_BYTES

// ParseProfile reads pprof, JSON or folded stacks, gzipped or not. The contents show the format, and
// corrupt contents are [ReasonSyntax]. name, which may be "", is what errors call the data, and the
// profile's title if it has none.
func ParseProfile(data []byte, name string) (*Profile, error) {
	var a arguments
	defer a.free()
	text := a.optionalText("the name", name)
	if a.err != nil {
		return nil, a.err
	}
	first := firstOf(data)
	if first == nil {
		first = new(byte) // So that the error is about an empty file, and not about NULL.
	}
	return newProfile(func(profile **raw.Profile) (int, error) {
		return raw.ProfileParse(first, uintptr(len(data)), text, profile)
	})
}

// ReadProfile is [ParseProfile] for all that r has.
func ReadProfile(r io.Reader, name string) (*Profile, error) {
	if r == nil {
		return nil, invalid("the reader is nil")
	}
	// The library refuses the byte beyond its limit.
	data, err := io.ReadAll(io.LimitReader(r, MaxProfileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("perfattach: cannot read the profile: %w", err)
	}
	return ParseProfile(data, name)
}

// ReadProfileFD has the library read a file descriptor to its end, with no copy on Go's heap. It is
// otherwise as [ParseProfile].
func ReadProfileFD(input Descriptor, name string) (*Profile, error) {
	defer runtime.KeepAlive(input)
	var a arguments
	defer a.free()
	fd, text := a.descriptor("the input", input), a.optionalText("the name", name)
	if a.err != nil {
		return nil, a.err
	}
	return newProfile(func(profile **raw.Profile) (int, error) { return raw.ProfileRead(fd, text, profile) })
}

// MergeProfiles adds up one or more profiles, with their losses, into a new one. It fails if they
// measure different things. A value type that some lack is left out, and a note says so.
func MergeProfiles(profiles ...*Profile) (*Profile, error) {
	if len(profiles) == 0 {
		return nil, invalid("there are no profiles to merge")
	}
	return combine(profiles, func(objects []*raw.Profile, merged **raw.Profile) (int, error) {
		return raw.ProfileMerge(&objects[0], uintptr(len(objects)), merged)
	})
}

// CompareProfiles makes a profile with the stacks of both, whose SVG is a differential flame graph.
// Its four value types are the samples and the weight of after, and then those of before. Its
// counts, weights and info are those of after. It fails if they measure different things.
func CompareProfiles(before, after *Profile) (*Profile, error) {
	return combine([]*Profile{before, after}, func(objects []*raw.Profile, comparison **raw.Profile) (int, error) {
		return raw.ProfileCompare(objects[0], objects[1], comparison)
	})
}

// CompareCounts is [CompareProfiles] for a caller who knows that the values of folded stacks are
// numbers of samples. So its flame graph tells changes from sampling noise.
func CompareCounts(before, after *Profile) (*Profile, error) {
	return combine([]*Profile{before, after}, func(objects []*raw.Profile, comparison **raw.Profile) (int, error) {
		return raw.ProfileCompareCounts(objects[0], objects[1], comparison)
	})
}

func combine(profiles []*Profile, call func([]*raw.Profile, **raw.Profile) (int, error)) (*Profile, error) {
	handles := make([]*handle[raw.Profile], len(profiles))
	for i, profile := range profiles {
		if profile == nil {
			return nil, invalid("profile %d is nil", i)
		}
		handles[i] = &profile.handle
	}
	return newProfile(func(made **raw.Profile) (int, error) {
		return 0, useAll(handles, func(objects []*raw.Profile) (int, error) { return call(objects, made) })
	})
}

func newProfile(open func(**raw.Profile) (int, error)) (*Profile, error) {
	var object *raw.Profile
	if _, err := open(&object); err != nil {
		return nil, public(err)
	}
	return &Profile{handle[raw.Profile]{object: object}}, nil
}
