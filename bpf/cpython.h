/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* How CPython's frames are recorded with a sample. The library also reads code objects with these
 * functions, so that it gets the same hashes as BPF. */
#ifndef PERFATTACH_BPF_CPYTHON_H
#define PERFATTACH_BPF_CPYTHON_H

#include <linux/types.h>

enum {
    CPYTHON_RECORD_BYTES = 32768, /* a sample's record takes less */
    CPYTHON_NAME_BYTES = 512,     /* longer texts are cut */
    CPYTHON_FILE_BYTES = 1024,
    CPYTHON_TABLE_BYTES = 2048, /* of a line table; the library reads the rest when it needs it */
    CPYTHON_HASHED_TABLE_BYTES = 128,
    CPYTHON_KNOWN_CODES = 32768,
};

/* What the thread state shows of the version. The library checks it against the binary's. */
enum cpython_layout { CPYTHON_3_11 = 11, CPYTHON_3_12, CPYTHON_3_13_ON };

enum cpython_end { CPYTHON_WHOLE, CPYTHON_TOO_DEEP, CPYTHON_BROKEN };

/* Starts the record. Its frames follow, leaf first. */
struct cpython_record {
    __u32 layout;
    __u32 end;
};

/* A frame; or an entry mark, which follows all frames that one call of the interpreter runs. */
struct cpython_frame {
    __u64 address;     /* of the code object; for a mark, of something in that call's C frame */
    __u32 header_hash; /* of the code object's fixed fields */
    __u32 text_hash;   /* of its names and line table, or 0 if those were not resident */
    __u32 instruction; /* in bytes from the start of the code object */
    __u16 is_mark;
    __u16 has_code; /* a cpython_code follows, and then its three texts, each padded to a word */
};

struct cpython_string {
    __u16 bytes;
    __u8 width; /* of a character */
    __u8 is_cut;
};

struct cpython_code {
    __u64 table_address;
    __u64 table_size;
    __u32 table_bytes; /* that were copied */
    __u32 first_line;
    struct cpython_string name;
    struct cpython_string file;
};

/* Each has a word to spare, for padding. */
struct cpython_texts {
    __u64 name[CPYTHON_NAME_BYTES / 8 + 1];
    __u64 file[CPYTHON_FILE_BYTES / 8 + 1];
    __u64 table[CPYTHON_HASHED_TABLE_BYTES / 8 + 1];
};

/* The start of a PyCodeObject. Only the commented fields differ between versions. */
struct cpython_code_object {
    __u64 references;
    __u64 type;
    __u64 size;
    __u64 constants;
    __u32 unused[9];
    __u32 first_line;      /* from 3.12 */
    __u32 first_line_3_11; /* before */
    __u32 unused_too[4];
    __u32 version; /* from 3.12, a serial number */
    __u64 unused_pointers[2];
    __u64 file;
    __u64 name;
    __u64 qualified_name;
    __u64 line_table;
};

/* Returns 0 if it has read all the bytes. */
typedef long (*cpython_reader)(void *context, void *to, __u64 size, __u64 from);

#define CPYTHON_INLINE static inline __attribute__((always_inline))

CPYTHON_INLINE __u64 cpython_mix(__u64 hash, __u64 word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ (hash >> 32);
}

/* Stands for a code object of one process, in the table of those that the library knows. */
CPYTHON_INLINE __u64 cpython_code_id(__u64 image, const struct cpython_frame *frame) {
    return cpython_mix(cpython_mix(image, frame->header_hash), frame->text_hash) | 1ULL << 63;
}

CPYTHON_INLINE __u32 cpython_header_hash(__u64 address, const struct cpython_code_object *object) {
    __u64 hash = cpython_mix(cpython_mix(address, object->size), object->version);
    hash = cpython_mix(cpython_mix(hash, object->first_line), object->first_line_3_11);
    hash = cpython_mix(cpython_mix(hash, object->file), object->qualified_name);
    return (__u32)cpython_mix(hash, object->line_table);
}

/* Returns the new hash, or 0 if the bytes cannot be read. */
CPYTHON_INLINE __u64 cpython_copy_text(cpython_reader read, void *context, __u64 hash, __u64 *to,
                                       __u64 bytes, __u64 most, __u64 from) {
    if (hash == 0 || bytes > most) {
        return 0;
    }
    /* A mask bounds it for the verifier. Clang might apply the comparison to a copy of it. */
    __asm__ volatile("" : "+r"(bytes));
    bytes &= (2 * most) - 1;
    to[bytes / 8] = 0;
    if (bytes != 0 && read(context, to, bytes, from) != 0) {
        return 0;
    }
    hash = cpython_mix(hash, bytes);
    for (__u64 i = 0; i < most / 8 && 8 * i < bytes; i++) {
        hash = cpython_mix(hash, to[i]);
    }
    return hash | 1;
}

/* An instance of a subclass of str keeps its characters elsewhere, and counts as empty. */
CPYTHON_INLINE __u64 cpython_copy_string(cpython_reader read, void *context, __u64 hash, __u64 *to,
                                         __u64 most, __u64 object, __u64 ascii_size,
                                         __u64 compact_size, struct cpython_string *string) {
    __u64 words[3]; /* the length, the hash, and the state */
    if (read(context, words, sizeof words, object + 16) != 0) {
        return 0;
    }
    const __u64 is_compact = words[2] >> 5 & 1;
    const __u64 is_ascii = words[2] >> 6 & 1;
    string->width = words[2] >> 2 & 7;
    const __u64 whole = words[0] * string->width * is_compact;
    string->is_cut = whole > most;
    string->bytes = (__u16)(whole > most ? most : whole);
    return cpython_copy_text(read, context, hash, to, *(volatile __u16 *)&string->bytes, most,
                             object + compact_size - (is_ascii * (compact_size - ascii_size)));
}

/* Returns the text hash. A code object that is freed is often followed by another at the same
 * address, with the same pointers in it, so only the texts tell them apart. */
CPYTHON_INLINE __u32 cpython_read_code(cpython_reader read, void *context, __u32 layout,
                                       const struct cpython_code_object *object,
                                       struct cpython_code *code, struct cpython_texts *texts) {
    const __u64 ascii_size = layout == CPYTHON_3_11 ? 48 : 40;
    const __u64 compact_size = layout == CPYTHON_3_11 ? 72 : 56;
    code->first_line = layout == CPYTHON_3_11 ? object->first_line_3_11 : object->first_line;
    code->table_address = object->line_table + 32;
    if (read(context, &code->table_size, sizeof code->table_size, object->line_table + 16) != 0) {
        return 0;
    }
    const __u64 size = code->table_size;
    code->table_bytes = (__u32)(size < CPYTHON_TABLE_BYTES ? size : (__u64)CPYTHON_TABLE_BYTES);
    const __u64 most = CPYTHON_HASHED_TABLE_BYTES;
    __u64 hash = cpython_copy_text(read, context, size | 1, texts->table, size < most ? size : most,
                                   most, code->table_address);
    hash = cpython_copy_string(read, context, hash, texts->name, CPYTHON_NAME_BYTES,
                               object->qualified_name, ascii_size, compact_size, &code->name);
    return (__u32)cpython_copy_string(read, context, hash, texts->file, CPYTHON_FILE_BYTES,
                                      object->file, ascii_size, compact_size, &code->file);
}

#endif
