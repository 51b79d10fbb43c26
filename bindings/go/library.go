// SPDX-License-Identifier: MIT

package perfattach

import "perfattach.invalid/perfattach/internal/raw"

// Load loads the library from path, or from the loader's own path if that is "". Other calls do the
// latter by themselves, so call it first, and only to choose a file or to fail early.
//
// The library is loaded once and never unloaded; a failure can be retried. Naming another file
// after a success is [ErrAlreadyLoaded].
func Load(path string) error {
	if err := checkText("the path", path); err != nil {
		return err
	}
	return raw.Load(path)
}

// LoadBytes loads the library from the contents of its file, as from a go:embed directive. That should
// be the portable build for the program's C library, which needs nothing else installed. It writes
// nothing to disk, and keeps no reference to the bytes. /proc must be mounted.
//
// Call it first. Other bytes after any success are [ErrAlreadyLoaded].
func LoadBytes(library []byte) error { return raw.LoadBytes(library) }

// Version gives the library's version, as MAJOR.MINOR.PATCH.
func Version() (string, error) {
	version, err := raw.Version()
	return raw.String(version), err
}
