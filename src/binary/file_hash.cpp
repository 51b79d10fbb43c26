// SPDX-License-Identifier: MIT
#include "binary/file_hash.hpp"

#include "base/text.hpp"
#include "binary/file_reader.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace perfattach {
namespace {

// The first 32 bits of the fraction of a root of each of the first primes.
template <size_t count>
constexpr std::array<uint32_t, count> fractions_of_roots(int degree) {
    std::array<uint32_t, count> fractions{};
    size_t found = 0;
    for (int number = 2; found < count; number++) {
        int divisor = 2;
        while (number % divisor != 0) {
            divisor++;
        }
        double root = number;
        for (int step = 0; step < 32; step++) { // Newton's method
            root = ((degree - 1) * root + number / (degree == 2 ? root : root * root)) / degree;
        }
        if (divisor == number) {
            fractions[found++] = static_cast<uint32_t>(static_cast<uint64_t>(root * 0x1p32));
        }
    }
    return fractions;
}

void append_big_endian(std::string &bytes, uint64_t number, int size) {
    while (size-- > 0) {
        bytes += static_cast<char>(number >> (8 * size));
    }
}

void hash_block(std::array<uint32_t, 8> &state, std::string_view block) {
    static constexpr auto constants = fractions_of_roots<64>(3);
    const auto mix = [](uint32_t x, int a, int b) { return std::rotr(x, a) ^ std::rotr(x, b); };
    std::array<uint32_t, 64> w{};
    for (size_t i = 0; i < block.size(); i++) {
        w[i / 4] = w[i / 4] << 8 | static_cast<uint8_t>(block[i]);
    }
    for (size_t i = 16; i < w.size(); i++) {
        w[i] = w[i - 16] + (mix(w[i - 15], 7, 18) ^ w[i - 15] >> 3) + w[i - 7] +
               (mix(w[i - 2], 17, 19) ^ w[i - 2] >> 10);
    }
    std::array<uint32_t, 8> v = state;
    for (size_t i = 0; i < w.size(); i++) {
        const auto [a, b, c, d, e, f, g, h] = v;
        const uint32_t left =
            h + (mix(e, 6, 11) ^ std::rotr(e, 25)) + ((e & f) ^ (~e & g)) + constants[i] + w[i];
        const uint32_t right = (mix(a, 2, 13) ^ std::rotr(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
        v = {left + right, a, b, c, d + left, e, f, g};
    }
    for (size_t i = 0; i < state.size(); i++) {
        state[i] += v[i];
    }
}

} // namespace

std::string sha256(std::string_view bytes) {
    std::string padded = std::string(bytes) + '\x80';
    padded.resize(((padded.size() + 8 + 63) / 64 * 64) - 8);
    append_big_endian(padded, 8 * uint64_t{bytes.size()}, 8);
    constexpr auto first_state = fractions_of_roots<8>(2);
    std::array<uint32_t, 8> state = first_state;
    for (size_t at = 0; at < padded.size(); at += 64) {
        hash_block(state, std::string_view(padded).substr(at, 64));
    }
    std::string digest;
    for (const uint32_t word : state) {
        append_big_endian(digest, word, 4);
    }
    return digest;
}

std::string hash_of_head_and_tail(const Fd &file) {
    const uint64_t size = file_size(file);
    const size_t part = std::min<uint64_t>(size, 4096);
    std::string bytes(2 * part, '\0');
    FileReader reader(file);
    if (part == 0 || reader.read(0, bytes.data(), part) != part ||
        reader.read(size - part, &bytes[part], part) != part) {
        return "";
    }
    append_big_endian(bytes, size, 8);
    return hexadecimal(sha256(bytes).substr(0, 16));
}

} // namespace perfattach
