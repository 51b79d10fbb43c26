// SPDX-License-Identifier: MIT

//go:build cgo && linux && !perfattach_pkgconfig && !perfattach_static

package raw

// #cgo LDFLAGS: -ldl
// #define _GNU_SOURCE
// #include <dlfcn.h>
// #include <link.h>
// #include <stdlib.h>
//
// // Returns 1 if the first object, which is the program, names a loader, and otherwise 2.
// static int look_for_loader(struct dl_phdr_info *object, size_t size, void *unused) {
//     for (int i = 0; i < object->dlpi_phnum; i++) {
//         if (object->dlpi_phdr[i].p_type == PT_INTERP) {
//             return 1;
//         }
//     }
//     return 2;
// }
// static int has_loader(void) { return dl_iterate_phdr(look_for_loader, NULL) == 1; }
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"
)

const soname = "libperfattach.so.0"

var (
	library     unsafe.Pointer
	libraryName string
)

func fillTable(path string) error {
	if library != nil {
		if path == "" || path == libraryName || handleOf(path) == library {
			return nil
		}
		return loadedAlready(path)
	}
	if err := requireLoader(); err != nil {
		return err
	}
	if path == "" {
		path = soname
	}
	if err := load(path, path); err != nil {
		return fmt.Errorf("%w: %v; install libperfattach and run ldconfig, or name the folder of %s "+
			"in LD_LIBRARY_PATH, or give its path to perfattach.Load", ErrUnavailable, err, soname)
	}
	return nil
}

func loadedAlready(wanted string) error {
	return fmt.Errorf("%w: %s was loaded before %s; call Load or LoadBytes first", ErrAlreadyLoaded, libraryName, wanted)
}

// In a static program, glibc's dlopen succeeds, but brings in a second C library that then crashes.
func requireLoader() error {
	if C.has_loader() == 0 {
		return fmt.Errorf("%w: a statically linked program cannot load it; build with "+
			"-tags perfattach_static, or link dynamically", ErrUnavailable)
	}
	return nil
}

// load loads the library at path. name identifies it in messages.
func load(path, name string) error {
	opened, cause := open(path, 0)
	if opened == nil {
		return errors.New(cause)
	}
	if find(opened, "perfattach_version") == nil {
		C.dlclose(opened)
		return errors.New(name + " is some other library")
	}
	for slot, symbol := range symbols {
		table()[slot] = find(opened, symbol)
	}
	library, libraryName = opened, name
	return nil
}

// handleOf returns nil unless the loader has loaded that path. The handle is only for comparing.
func handleOf(path string) unsafe.Pointer {
	opened, _ := open(path, C.RTLD_NOLOAD)
	if opened != nil {
		C.dlclose(opened)
	}
	return opened
}

func open(path string, flags C.int) (opened unsafe.Pointer, cause string) {
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	// dlerror's message is per thread.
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
