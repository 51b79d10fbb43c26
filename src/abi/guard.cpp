// SPDX-License-Identifier: MIT
#include "abi/guard.hpp"

#include "base/text.hpp"
#include "kernel/clock.hpp"
#include "kernel/perf/refusal.hpp"

#include <new>

namespace perfattach {
namespace {

int report(int code, perfattach_reason reason, const char *text, perfattach_error *out) noexcept {
    if (out) {
        *out = {.code = code, .reason = reason, .cpu = -1, .event = -1};
        copy_printable(text, out->message);
    }
    return -code;
}

} // namespace

const Kernel &supported_kernel() {
    static constinit std::atomic<bool> has_passed = false;
    if (!has_passed) {
        require_supported(Kernel::real(), KernelVersion::running());
        has_passed = true;
    }
    find_clock_offset();
    return Kernel::real();
}

int report(const Error &error, perfattach_error *out) noexcept {
    const int result = report(error.code(), error.reason(), error.what(), out);
    if (out) {
        out->cpu = error.cpu();
        out->event = error.event();
    }
    return result;
}

int report_exception(perfattach_error *out) noexcept {
    try {
        throw;
    } catch (const Error &error) {
        return report(error, out);
    } catch (const std::bad_alloc &) {
        return report(ENOMEM, PERFATTACH_REASON_NO_MEMORY, "out of memory", out);
    } catch (const std::exception &error) {
        return report(EIO, PERFATTACH_REASON_SYSTEM, error.what(), out);
    } catch (...) {
        return report(EIO, PERFATTACH_REASON_SYSTEM, "an unknown exception was thrown", out);
    }
}

} // namespace perfattach
