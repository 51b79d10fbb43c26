# SPDX-License-Identifier: MIT
# Go 1.20's tables for one function at 0x1000, with one inlined call. A real program's are too large
# for mutations to find what matters.
	.section .gopclntab,"a"
	.balign 8
header:	.long 0xfffffff1
	.byte 0, 0, 1, 8
	.quad 1, 1, 0x1000
	.quad names - header, units - header, files - header, values - header, functions - header
names:	.asciz "main.outer"
inner:	.asciz "main.inner"
units:	.long 0
files:	.asciz "main.go"
values:	.byte 0
zeros:	.byte 2, 100, 0
lines:	.byte 22, 40, 2, 60, 0
calls:	.byte 0, 40, 2, 60, 0
	.balign 4
functions:
	.long 0, outer - functions, 100
outer:	.long 0, 0, 0, 0, zeros - values, zeros - values, lines - values, 3, 0, 10
	.byte 0, 0, 0, 4
	.long 0, 0, calls - values
	.long -1, -1, -1, 0
tree:	.long 0, inner - names, 4, 20

	.section .noptrdata,"aw"
	.quad header, names
	.fill 38, 8, 0
	.quad tree
