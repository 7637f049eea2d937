#include "symbols/registers.h"

#define NOT_DWARFS 0xff

/* The registers are in perf's order (the kernel's asm/perf_regs.h), with DWARF's numbers as values. */
static const struct machine {
    const char *names;
    uint64_t mask; /* of those that the kernel can sample */
    uint8_t word_size, pc, stack_pointer, frame_pointer;
    uint8_t numbers[24]; /* if they differ */
} machines[] = {
    {"x86_64", 0xff01ff, 8, 8, 7, 6, {0,          3,          2,          1,          4,          5,
                                      6,          7,          16,         NOT_DWARFS, NOT_DWARFS, NOT_DWARFS,
                                      NOT_DWARFS, NOT_DWARFS, NOT_DWARFS, NOT_DWARFS, 8,          9,
                                      10,         11,         12,         13,         14,         15}},
    {"x86_64 i386 i486 i586 i686", 0x1ff, 4, 8, 4, 5, {0,          3,          1,          2,
                                                       6,          7,          5,          4,
                                                       8,          NOT_DWARFS, NOT_DWARFS, NOT_DWARFS,
                                                       NOT_DWARFS, NOT_DWARFS, NOT_DWARFS, NOT_DWARFS,
                                                       NOT_DWARFS, NOT_DWARFS, NOT_DWARFS, NOT_DWARFS,
                                                       NOT_DWARFS, NOT_DWARFS, NOT_DWARFS, NOT_DWARFS}},
    {"aarch64 arm64", 0x1ffffffff, 8, 32, 31, 29, {0}},
    {"armv6l armv7l", 0xffff, 4, 15, 13, 0, {0}},
    {"riscv64", 0xffffffff, 8, 0, 2, 0, {0}},
};

/* A word size of 0 stands for the kernel's own. */
static const struct machine *find_machine(const char *architecture, unsigned word_size)
{
    for (const struct machine *machine = machines; machine < machines + KT_COUNT(machines); machine++)
        if ((!word_size || machine->word_size == word_size) &&
            kt_span_is_among(kt_span_of(architecture), machine->names))
            return machine;
    return NULL;
}

uint64_t kt_registers_to_sample(const char *architecture)
{
    const struct machine *machine = find_machine(architecture, 0);
    return machine ? machine->mask : 0;
}

bool kt_thread_state_of(const struct kt_sampled_registers *sampled, struct kt_thread_state *state)
{
    const struct machine *machine =
        sampled->word_size ? find_machine(sampled->architecture, sampled->word_size) : NULL;
    if (!machine)
        return false;
    /* Above 48 bits, Arm keeps a return address's signature. */
    *state = (struct kt_thread_state){.stack_pointer = machine->stack_pointer,
                                      .frame_pointer = machine->frame_pointer,
                                      .word_size = machine->word_size,
                                      .big_endian = sampled->big_endian,
                                      .address_mask = machine->pc == 32 ? UINT64_MAX >> 16 : UINT64_MAX};
    const char *at = sampled->values.data;
    for (uint64_t left = sampled->mask; left; left &= left - 1, at += 8) {
        unsigned index = (unsigned)__builtin_ctzll(left);
        unsigned number = !machine->numbers[1]               ? index
                          : index < sizeof(machine->numbers) ? machine->numbers[index]
                                                             : NOT_DWARFS;
        uint64_t value = kt_narrow(kt_load64(at, state->big_endian), machine->word_size, false);
        state->pc = index == machine->pc ? value : state->pc;
        if (number < KT_UNWIND_REGISTERS) {
            state->registers[number] = value;
            state->known |= 1U << number;
        }
    }
    return true;
}
