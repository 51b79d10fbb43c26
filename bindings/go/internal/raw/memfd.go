// SPDX-License-Identifier: MIT

//go:build cgo && linux && !perfattach_pkgconfig && !perfattach_static

package raw

// #include <link.h>
// #include <sys/syscall.h>
// typedef ElfW(Ehdr) elf_header;
import "C"

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"unsafe"
)

func fillTableFromBytes(image []byte) error {
	digest := sha256.Sum256(image)
	name := fmt.Sprintf("the one in memory with SHA-256 %x", digest)
	if library != nil {
		if name == libraryName {
			return nil
		}
		return loadedAlready(name)
	}
	if err := requireLoader(); err != nil {
		return err
	}
	if err := loadImage(image, name); err != nil {
		return fmt.Errorf("%w: %v; LoadBytes needs /proc, and the portable %s for this program's "+
			"C library and architecture", ErrUnavailable, err, soname)
	}
	return nil
}

func loadImage(image []byte, name string) error {
	if !isWholeELF(image) {
		return errors.New("the bytes are not a whole ELF file")
	}
	file, err := createMemfd()
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Write(image); err != nil {
		return err
	}
	// The loader identifies a library by its path, and file descriptor numbers are reused. So add
	// "./" until no loaded library has the path, and leave the plain path for other code to use.
	number := strconv.Itoa(int(file.Fd()))
	folder := "/proc/self/fd/./"
	for handleOf(folder+number) != nil {
		folder += "./"
	}
	return load(folder+number, name)
}

// The loader would crash on a truncated file. The section headers come last.
func isWholeELF(image []byte) bool {
	var header C.elf_header
	if copy(unsafe.Slice((*byte)(unsafe.Pointer(&header)), unsafe.Sizeof(header)), image) < int(unsafe.Sizeof(header)) {
		return false
	}
	size, start := uint64(len(image)), uint64(header.e_shoff)
	return bytes.HasPrefix(image, []byte("\x7fELF")) && start <= size &&
		uint64(header.e_shnum)*uint64(header.e_shentsize) <= size-start
}

func createMemfd() (*os.File, error) {
	const closeOnExec, noExecSeal = 0x1, 0x8
	create := func(flags uintptr) (uintptr, syscall.Errno) {
		name := []byte(soname + "\x00")
		fd, _, errno := syscall.Syscall(C.SYS_memfd_create, uintptr(unsafe.Pointer(&name[0])), flags, 0)
		return fd, errno
	}
	// vm.memfd_noexec can require MFD_NOEXEC_SEAL (Linux 6.3 and later), which does not keep a
	// library from loading.
	fd, errno := create(closeOnExec | noExecSeal)
	if errno == syscall.EINVAL {
		fd, errno = create(closeOnExec)
	}
	if errno != 0 {
		return nil, os.NewSyscallError("memfd_create", errno)
	}
	return os.NewFile(fd, "memfd"), nil
}
