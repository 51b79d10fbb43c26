// SPDX-License-Identifier: MIT

//go:build cgo && linux && perfattach_pkgconfig

package raw

// #cgo pkg-config: perfattach
// #cgo CFLAGS: -DPERFATTACH_GO_LINKED
import "C"
import "fmt"

// The linker has filled the table.
func fillTable(path string) error {
	if path != "" {
		return fmt.Errorf("%w: the perfattach_pkgconfig tag linked one, so %s is not loaded", ErrAlreadyLoaded, path)
	}
	return nil
}
