// SPDX-License-Identifier: MIT

//go:build cgo && linux && !perfattach_pkgconfig

package raw

// #cgo LDFLAGS: -ldl
// #include <dlfcn.h>
// #include <stdlib.h>
import "C"

import (
	"fmt"
	"runtime"
	"unsafe"
)

const soname = "libperfattach.so.0"

var (
	library     unsafe.Pointer
	libraryPath string
)

func fillTable(path string) error {
	if library != nil {
		if path == "" || path == libraryPath || isLoadedLibrary(path) {
			return nil
		}
		return fmt.Errorf("%w: %s was loaded before %s; call Load first", ErrAlreadyLoaded, libraryPath, path)
	}
	if path == "" {
		path = soname
	}
	opened, cause := open(path, 0)
	if opened != nil && find(opened, "perfattach_version") == nil {
		C.dlclose(opened)
		opened, cause = nil, path+" is some other library"
	}
	if opened == nil {
		return fmt.Errorf("%w: %s; install libperfattach and run ldconfig, or name the folder of %s "+
			"in LD_LIBRARY_PATH, or give its path to perfattach.Load", ErrUnavailable, cause, soname)
	}
	for slot, name := range symbols {
		table()[slot] = find(opened, name)
	}
	library, libraryPath = opened, path
	return nil
}

func isLoadedLibrary(path string) bool {
	opened, _ := open(path, C.RTLD_NOLOAD)
	if opened != nil {
		C.dlclose(opened)
	}
	return opened == library
}

func open(path string, flags C.int) (opened unsafe.Pointer, cause string) {
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	// dlerror belongs to the thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if opened = C.dlopen(name, C.RTLD_NOW|C.RTLD_LOCAL|flags); opened == nil {
		cause = C.GoString(C.dlerror())
	}
	return opened, cause
}

func find(opened unsafe.Pointer, symbol string) unsafe.Pointer {
	name := C.CString(symbol)
	defer C.free(unsafe.Pointer(name))
	return C.dlsym(opened, name)
}
