// A hierarchical timing wheel. It holds the entries that are due after `edge`, unsorted in buckets, so that adding or
// removing one takes constant time.
//
// A time's bits are read as digits. An entry's bucket is given by the highest digit in which its time differs from
// `edge`, and by its value there. So each bucket's times come before all those of the next, and `edge` can move to any
// time in the first bucket without changing the bucket of an entry outside it.
#pragma once
#include "entries.h"

enum { DIGIT_BITS = 6, DIGITS = 1 << DIGIT_BITS, LEVELS = 11, BUCKETS = LEVELS * DIGITS, CHUNK = 16 };

// A chain of chunks, all full but the newest.
typedef struct {
    uint32_t count, newest;
} Bucket;

typedef struct {
    uint64_t edge;
    uint64_t levels_used, digits_used[LEVELS];  // A bit for each that has entries.
    Bucket buckets[BUCKETS];
    Entry *entries;   // Chunk after chunk.
    uint32_t *older;  // By chunk: the next in its chain.
    uint32_t chunk_count, spare_chunks, first_spare;
} Wheel;

#if defined(_MSC_VER)
#include <intrin.h>
static inline unsigned highest_bit(uint64_t bits) {
    unsigned long index;
    _BitScanReverse64(&index, bits);
    return index;
}
#else
static inline unsigned highest_bit(uint64_t bits) { return 63 - __builtin_clzll(bits); }
#endif

static inline unsigned lowest_bit(uint64_t bits) { return highest_bit(bits & -bits); }

// The chunks that so many entries can need, however they are spread, even while they all move to other buckets.
static inline size_t chunks_for(size_t entries) { return entries / CHUNK + 1 + 2 * Py_MIN(entries, BUCKETS); }

static inline unsigned bucket_of(Wheel *wheel, uint64_t time) {
    unsigned level = highest_bit(time ^ wheel->edge) / DIGIT_BITS;
    return level * DIGITS + (time >> level * DIGIT_BITS) % DIGITS;
}

static inline unsigned first_bucket(Wheel *wheel) {
    unsigned level = lowest_bit(wheel->levels_used);
    return level * DIGITS + lowest_bit(wheel->digits_used[level]);
}

static inline void wheel_add(Wheel *wheel, const Entry *entry, Location *locations) {
    unsigned number = bucket_of(wheel, entry->time);
    Bucket *bucket = &wheel->buckets[number];
    if (bucket->count % CHUNK == 0) {
        uint32_t chunk = wheel->spare_chunks ? wheel->first_spare : wheel->chunk_count++;
        if (wheel->spare_chunks) {
            wheel->spare_chunks--;
            wheel->first_spare = wheel->older[chunk];
        }
        wheel->older[chunk] = bucket->newest;
        bucket->newest = chunk;
        wheel->levels_used |= (uint64_t)1 << number / DIGITS;
        wheel->digits_used[number / DIGITS] |= (uint64_t)1 << number % DIGITS;
    }
    put(wheel->entries, IN_WHEEL, (size_t)bucket->newest * CHUNK + bucket->count++ % CHUNK, entry, locations);
}

static inline Entry take_newest(Wheel *wheel, Bucket *bucket) {
    uint32_t chunk = bucket->newest;
    Entry entry = wheel->entries[(size_t)chunk * CHUNK + --bucket->count % CHUNK];
    if (bucket->count % CHUNK == 0) {
        bucket->newest = wheel->older[chunk];
        wheel->older[chunk] = wheel->first_spare;
        wheel->first_spare = chunk;
        wheel->spare_chunks++;
    }
    return entry;
}

// Empties a bucket. The caller must take all entries from the one that it returns.
static inline Bucket detach(Wheel *wheel, unsigned number) {
    Bucket bucket = wheel->buckets[number];
    wheel->buckets[number].count = 0;
    if (!(wheel->digits_used[number / DIGITS] &= ~((uint64_t)1 << number % DIGITS)))
        wheel->levels_used &= ~((uint64_t)1 << number / DIGITS);
    return bucket;
}

static inline void wheel_remove(Wheel *wheel, size_t index, Location *locations) {
    unsigned number = bucket_of(wheel, wheel->entries[index].time);
    Entry newest = take_newest(wheel, &wheel->buckets[number]);
    put(wheel->entries, IN_WHEEL, index, &newest, locations);
    if (wheel->buckets[number].count == 0) detach(wheel, number);
}

static inline uint64_t earliest_in(Wheel *wheel, Bucket bucket) {
    uint64_t earliest = UINT64_MAX;
    while (bucket.count) {
        earliest = Py_MIN(earliest, wheel->entries[(size_t)bucket.newest * CHUNK + (bucket.count - 1) % CHUNK].time);
        if (--bucket.count % CHUNK == 0) bucket.newest = wheel->older[bucket.newest];
    }
    return earliest;
}
