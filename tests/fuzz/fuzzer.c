/* What libFuzzer calls. */
#include "fuzz.h"

#define MUTATED_LIMIT (8 * KT_KIB)

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t limit);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t limit, unsigned seed);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t limit, unsigned seed)
{
    struct kt_span mutated = kt_span_after((struct kt_span){(char *)data, KT_MIN(size, limit)}, KEEP_MARK);
    size_t kept = mutated.data ? (size_t)(mutated.data - (char *)data) : 0;
    (void)seed;
    if (kept == limit)
        return kept;
    /* Inputs grow slowly, since small ones run faster. */
    size_t room = KT_MIN(KT_MAX(KT_MIN(size - kept + 64, MUTATED_LIMIT), size - kept), limit - kept);
    return kept + LLVMFuzzerMutate(data + kept, KT_MIN(size - kept, room), room);
}

/* Most mutations keep the size, and so the use that made an input worth keeping. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    run_input((struct kt_span){(const char *)data, size}, size);
    return 0;
}

/*
 * Adding 0 to a null pointer, as a loop over an empty vector does, is harmless, and the next C standard
 * defines it. This compiler cannot leave out that check alone, so the build lets its whole group go on, and
 * this stops for the others.
 */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void __real___ubsan_handle_pointer_overflow(void *place, uintptr_t base, uintptr_t result);
void __wrap___ubsan_handle_pointer_overflow(void *place, uintptr_t base, uintptr_t result);
void __wrap___ubsan_handle_pointer_overflow(void *place, uintptr_t base, uintptr_t result)
{
    if (!base && !result)
        return;
    __real___ubsan_handle_pointer_overflow(place, base, result);
    abort();
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
