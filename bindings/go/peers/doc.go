// SPDX-License-Identifier: MIT

// Package peers has the tests that need other modules, or the rest of the checkout, so that users
// of the binding depend on neither.
package peers
