/* SPDX-License-Identifier: MIT */
/**
 * @file
 * @brief The records that a stream delivers.
 */
#ifndef PERFATTACH_RECORD_H
#define PERFATTACH_RECORD_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * @defgroup perfattach-record Records
 * @{
 */

/** What a record says. */
enum perfattach_record_kind {
    PERFATTACH_RECORD_SAMPLE = 0,     /**< An event overflowed, or a BPF program sent output. */
    PERFATTACH_RECORD_LOST = 1,       /**< `lost` samples found no room in their CPU's buffer. */
    PERFATTACH_RECORD_THROTTLE = 2,   /**< The event sampled too fast, so the kernel paused it. */
    PERFATTACH_RECORD_UNTHROTTLE = 3, /**< The kernel resumed it. */
    /** An unknown number of samples may be missing on this CPU, as when it has just come online. */
    PERFATTACH_RECORD_GAP = 4,
    /** The stream was stopped, and all earlier samples and losses have been delivered. */
    PERFATTACH_RECORD_STOPPED = 5,
    /** The process `pid` began to run another program. Only the event `dummy` gives these. */
    PERFATTACH_RECORD_EXEC = 6
};

/** The members of a sample, as bits of perfattach_stream_opts::fields and of its own `fields`. */
enum perfattach_field {
    PERFATTACH_FIELD_TIME = 1 << 0,    /**< `time_ns`. */
    PERFATTACH_FIELD_CPU = 1 << 1,     /**< `cpu`, which costs nothing and is always there. */
    PERFATTACH_FIELD_TASK = 1 << 2,    /**< `pid` and `tid`. */
    PERFATTACH_FIELD_IP = 1 << 3,      /**< `ip`. */
    PERFATTACH_FIELD_ADDRESS = 1 << 4, /**< `address`: of faults, breakpoints and precise events. */
    PERFATTACH_FIELD_PERIOD = 1 << 5,  /**< `period`. */
    /** The counts of the event's group. Only the first event of each group then samples. */
    PERFATTACH_FIELD_COUNTS = 1 << 6,
    PERFATTACH_FIELD_CHAIN = 1 << 7,  /**< The call chain, by frame pointers. */
    PERFATTACH_FIELD_RAW = 1 << 8,    /**< The payload of a tracepoint, probe or BPF program. */
    PERFATTACH_FIELD_WEIGHT = 1 << 9, /**< `weight`, where the PMU gives it. */
    PERFATTACH_FIELD_DATA_SOURCE = 1 << 10, /**< `data_source`, where the PMU gives it. */
    PERFATTACH_FIELD_BRANCHES = 1 << 11     /**< The last branches, where the PMU gives them. */
};

/** Bits of perfattach_record::flags. */
enum perfattach_record_flag {
    PERFATTACH_RECORD_FLAG_KERNEL = 1 << 0,   /**< The CPU was in kernel mode. */
    PERFATTACH_RECORD_FLAG_EXACT_IP = 1 << 1, /**< `ip` is the very instruction of the event. */
    /** It is older than a record that came before it, although the stream is in time order. */
    PERFATTACH_RECORD_FLAG_LATE = 1 << 2
};

/** In perfattach_record::event: the record is of no one event, or the kernel does not say which. */
#define PERFATTACH_NO_EVENT 0xffffffffU

/**
 * One record. A member that `fields` lacks is 0. Offsets count bytes from the start of the data
 * that was read with it, and are multiples of 8.
 */
struct perfattach_record {
    /** On `CLOCK_MONOTONIC`. A loss, gap or stop has the latest time that came before it. */
    uint64_t time_ns;
    uint64_t ip;          /**< The instruction's address. */
    uint64_t address;     /**< The address of the data. */
    uint64_t period;      /**< The number of events that the sample stands for. */
    uint64_t weight;      /**< The PMU's measure of its cost, such as a load's latency. */
    uint64_t data_source; /**< Where the data came from, as a `union perf_mem_data_src`. */
    uint64_t lost;        /**< For #PERFATTACH_RECORD_LOST, the number of samples. */
    uint32_t kind;        /**< A #perfattach_record_kind. */
    uint32_t flags;       /**< #perfattach_record_flag bits. */
    uint32_t fields;      /**< The #perfattach_field bits that it has. */
    uint32_t event;       /**< The event's index in the set, or #PERFATTACH_NO_EVENT. */
    int32_t cpu;          /**< The CPU, or -1. */
    int32_t pid;          /**< The process; 0 if it is idle, gone or in another pid namespace. */
    int32_t tid;          /**< The thread, likewise. */
    uint32_t raw_offset;  /**< Where its payload is. */
    uint32_t raw_size; /**< Its bytes, with up to 7 at the end that the kernel adds as padding. */
    uint32_t chain_offset;    /**< Where its call chain is: `uint64_t` addresses, leaf first. */
    uint32_t chain_length;    /**< The number of those. */
    uint32_t kernel_frames;   /**< How many of them, at the start, are the kernel's. */
    uint32_t counts_offset;   /**< Where its #perfattach_record_count elements are. */
    uint32_t counts_length;   /**< The number of those. */
    uint32_t branches_offset; /**< Where its #perfattach_branch elements are, the latest first. */
    uint32_t branches_length; /**< The number of those. */
};

/** A counter at the time of a sample, on its CPU, unscaled. Its size never changes. */
struct perfattach_record_count {
    uint64_t raw;        /**< What it has counted since it was opened. */
    uint64_t enabled_ns; /**< For how long it has been enabled. */
    uint64_t running_ns; /**< For how much of that time it had a counter. */
    uint32_t event;      /**< Its index in the set. Unsupported events have no element. */
    uint32_t reserved;   /**< Zero. */
};

/** Bits of perfattach_branch::flags. With neither, the PMU does not say. */
enum perfattach_branch_flag {
    PERFATTACH_BRANCH_MISPREDICTED = 1 << 0, /**< The CPU had predicted another target. */
    PERFATTACH_BRANCH_PREDICTED = 1 << 1     /**< The CPU had predicted this one. */
};

/** A branch that was taken. Its size never changes. */
struct perfattach_branch {
    uint64_t from;   /**< The address of the branch. */
    uint64_t to;     /**< The address of its target. */
    uint32_t cycles; /**< The cycles since the branch before it, or 0. */
    uint32_t flags;  /**< #perfattach_branch_flag bits. */
};

/** What a field of a payload holds. */
enum perfattach_value_kind {
    /** Nothing: the payload is too short, or the kernel cannot fetch this USDT argument. */
    PERFATTACH_VALUE_NONE = 0,
    PERFATTACH_VALUE_UNSIGNED = 1, /**< `number`. */
    PERFATTACH_VALUE_SIGNED = 2,   /**< `number`, as an `int64_t`. */
    PERFATTACH_VALUE_POINTER = 3,  /**< `number`, an address. */
    PERFATTACH_VALUE_REAL = 4,     /**< `real`. */
    PERFATTACH_VALUE_TEXT = 5,     /**< `size` bytes, without a NUL. They need not be UTF-8. */
    PERFATTACH_VALUE_UNSIGNED_ARRAY = 6, /**< `size` bytes of integers of `element_size`. */
    PERFATTACH_VALUE_SIGNED_ARRAY = 7    /**< The same, of signed integers. */
};

/** One field of an event's payloads. Its strings last until the stream is closed. */
struct perfattach_payload_field {
    const char *name; /**< Such as `prev_pid`. A USDT probe's are `arg0` and so on. */
    const char *type; /**< As tracefs declares it, such as `pid_t` or `char[16]`. */
};

/** The value of one field of one payload. */
struct perfattach_value {
    uint64_t number;       /**< An integer or address. */
    double real;           /**< A floating-point number. */
    uint32_t kind;         /**< A #perfattach_value_kind. */
    uint32_t offset;       /**< Where a text or array starts in the payload. */
    uint32_t size;         /**< Its bytes. */
    uint32_t element_size; /**< The bytes of each element of an array: 1, 2, 4 or 8. */
};

/** @} */

#ifdef __cplusplus
}
#endif

#endif
