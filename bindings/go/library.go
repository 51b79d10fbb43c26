// SPDX-License-Identifier: MIT

package perfattach

import "perfattach.invalid/perfattach/internal/raw"

// Load loads the library from path, or from the dynamic loader's search path if path is "". Other
// calls do the latter automatically, so Load is needed only to choose a file or to fail early. Call
// it first.
//
// The library is loaded once and never unloaded; a failure can be retried. Naming another file
// after a success returns [ErrAlreadyLoaded].
func Load(path string) error {
	if err := checkText("the path", path); err != nil {
		return err
	}
	return raw.Load(path)
}

// LoadBytes loads the library from the contents of its file, such as go:embed provides. The file
// should be the portable build for the program's C library, which needs nothing else installed.
// LoadBytes writes nothing to disk, and keeps no reference to the bytes. /proc must be mounted.
//
// Call it first. Once a library is loaded, any other bytes return [ErrAlreadyLoaded].
func LoadBytes(library []byte) error { return raw.LoadBytes(library) }

// Version returns the library's version, as MAJOR.MINOR.PATCH.
func Version() (string, error) {
	version, err := raw.Version()
	return raw.String(version), err
}
