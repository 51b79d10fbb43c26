// SPDX-License-Identifier: MIT
module perfattach.invalid/perfattach

go 1.19
