// SPDX-License-Identifier: MIT

package perfattach

import (
	"fmt"
	"strings"
)

func nameOf(names map[uint32]string, value uint32) string {
	if name, known := names[value]; known {
		return name
	}
	return fmt.Sprintf("unknown(%d)", value)
}

func namesOfBits(names map[uint32]string, bits uint32) string {
	var found []string
	for ; bits != 0; bits &= bits - 1 {
		found = append(found, nameOf(names, bits&-bits))
	}
	return strings.Join(found, "|")
}
