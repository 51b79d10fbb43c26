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

// Version gives the library's version, as MAJOR.MINOR.PATCH.
func Version() (string, error) {
	version, err := raw.Version()
	return raw.String(version), err
}
