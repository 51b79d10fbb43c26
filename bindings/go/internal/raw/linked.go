// SPDX-License-Identifier: MIT

//go:build cgo && linux && (perfattach_pkgconfig || perfattach_static)

package raw

// #cgo CFLAGS: -DPERFATTACH_GO_LINKED
import "C"
import "fmt"

// The linker has filled the table.
func fillTable(path string) error {
	if path != "" {
		return linkedAlready(path)
	}
	return nil
}

func fillTableFromBytes([]byte) error { return linkedAlready("the one in memory") }

func linkedAlready(wanted string) error {
	return fmt.Errorf("%w: the %s tag linked one, so %s is not loaded", ErrAlreadyLoaded, linkingTag, wanted)
}
