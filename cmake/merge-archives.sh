#!/bin/bash
# SPDX-License-Identifier: MIT
# merge-archives.sh OUTPUT VERSION_SCRIPT INPUT...: makes an archive of one object, which needs only
# the C library and has no global symbol but the exports.
set -euo pipefail
shopt -s inherit_errexit

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
sed -n 's/^ *\(perf[a-z0-9_]*\);$/\1/p' "$2" >"$work/exports"
mapfile -t exports <"$work/exports"

# The unwind tables point into these three sections, so each gets a symbol at its start.
cat >"$work/merge.ld" <<'END'
SECTIONS {
    .text 0 : { perfattach.text = .; *(.text .text.* __lcxx_override) }
    .gcc_except_table 0 : { perfattach.gcc_except_table = .; *(.gcc_except_table .gcc_except_table.*) }
    .data 0 : { perfattach.data = .; *(.data.DW.ref.*) }
    .eh_frame 0 : { KEEP(*(.eh_frame)) }
    /DISCARD/ : { *(.llvm_addrsig .linker-options .deplibs) }
}
END
ld --relocatable --force-group-allocation --gc-sections "${exports[@]/#/--require-defined=}" \
    --script="$work/merge.ld" -o "$work/merged.o" --start-group "${@:3}" --end-group

# An unwinder usually finds .eh_frame through a header that the linker makes. GCC does not ask for
# that header in a static link, and musl-gcc never does, so the first exception would abort the
# program. So our unwinder gets its own index, and a copy of the table in a section that linkers
# leave unchanged.
objcopy --dump-section .eh_frame="$work/eh_frame" "$work/merged.o"
# Each line is an offset, a type, a symbol and an addend.
readelf --wide --relocs "$work/merged.o" |
    awk '/^Relocation section/ { wanted = /\.rela\.eh_frame/ }
        wanted && $3 ~ /^R_/ && $3 !~ /NONE/ { print "0x" $1, $3, ($5 ~ /^\./ ? "perfattach" $5 : $5), "0x" $7 }' \
        >"$work/relocations"
{
    cat <<END
.section .note.GNU-stack, "", %progbits
.section .perfattach_unwind, "a", %progbits
.globl __eh_frame_start, __eh_frame_end, __eh_frame_hdr_start, __eh_frame_hdr_end
.balign 8
__eh_frame_start: .incbin "$work/eh_frame"
.long 0
__eh_frame_end:
END
    awk '{ print ".reloc __eh_frame_start + " $1 ", " $2 ", " $3 " + " $4 }' "$work/relocations"
    # The version, and the encodings of the table's address, the count and the entries.
    cat <<END
.balign 4
__eh_frame_hdr_start: .byte 1, 0x1b, 0x03, 0x3b
.long __eh_frame_start - .
.long (__eh_frame_hdr_end - . - 4) / 8
END
    # Each function and its FDE, sorted by address. An FDE starts 8 bytes before its address field.
    awk '$3 == "perfattach.text" { printf "%18s %s\n", $4, $1 }' "$work/relocations" | LC_ALL=C sort |
        awk '{ print ".long perfattach.text + " $1 " - __eh_frame_hdr_start"
            print ".long __eh_frame_start + " $2 " - 8 - __eh_frame_hdr_start" }'
    echo __eh_frame_hdr_end:
} | as -o "$work/tables.o"

ld --relocatable -o "$work/perfattach.o" "$work/merged.o" "$work/tables.o"
objcopy --keep-global-symbols="$work/exports" "$work/perfattach.o"
rm -f "$1"
ar rcsD "$1" "$work/perfattach.o"
