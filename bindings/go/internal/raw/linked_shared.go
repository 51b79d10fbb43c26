// SPDX-License-Identifier: MIT

//go:build cgo && linux && perfattach_pkgconfig && !perfattach_static

package raw

// #cgo pkg-config: perfattach
import "C"

const linkingTag = "perfattach_pkgconfig"
