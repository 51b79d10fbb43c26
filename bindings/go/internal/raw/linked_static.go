// SPDX-License-Identifier: MIT

//go:build cgo && linux && perfattach_static

package raw

// #cgo pkg-config: --static perfattach
// #cgo LDFLAGS: -static
import "C"

const linkingTag = "perfattach_static"
