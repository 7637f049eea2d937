#include "timeline/spans/syscall_names.h"

#include <errno.h>
#include <inttypes.h>
#include <seccomp.h>

#define FIRST_KERNEL_ERRNO 512

uint32_t kt_syscall_numbering(const char *architecture)
{
    /* The first name that fits the start of the architecture's counts. */
    static const char *const names[][2] = {
        {"x86_64", "x86_64"}, {"amd64", "x86_64"},      {"i386", "x86"},      {"i486", "x86"},
        {"i586", "x86"},      {"i686", "x86"},          {"arm64", "aarch64"}, {"aarch64", "aarch64"},
        {"arm", "arm"},       {"loongarch", "riscv64"},
    };
    if (!architecture)
        return 0;
    for (size_t i = 0; i < KT_COUNT(names); i++)
        if (kt_span_starts(kt_span_of(architecture), names[i][0]))
            return seccomp_arch_resolve_name(names[i][1]);
    return seccomp_arch_resolve_name(architecture);
}

void kt_put_syscall_name(struct kt_buffer *out, uint32_t numbering, int64_t number)
{
    errno = 0;
    char *name = numbering && number >= 0 && number <= INT32_MAX
                     ? seccomp_syscall_resolve_num_arch(numbering, (int)number)
                     : NULL;
    out->failed |= !name && errno == ENOMEM;
    if (name)
        kt_put_text(out, name);
    else
        kt_put_format(out, "syscall_%" PRId64, number);
    free(name);
}

/* Those above ERANGE differ on MIPS and PA-RISC, and this machine's library knows only its own. */
static bool has_usual_errors(uint32_t numbering)
{
    static const uint32_t unusual[] = {SCMP_ARCH_MIPS,     SCMP_ARCH_MIPS64, SCMP_ARCH_MIPSEL,
                                       SCMP_ARCH_MIPSEL64, SCMP_ARCH_PARISC, SCMP_ARCH_PARISC64};
    for (size_t i = 0; i < KT_COUNT(unusual); i++)
        if (numbering == unusual[i] || seccomp_arch_native() == unusual[i])
            return false;
    return true;
}

const char *kt_errno_name(uint32_t numbering, int64_t number)
{
    /* A tracer sees these, though a program does not. */
    static const char *const of_kernel[] = {"ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND", "ENOIOCTLCMD",
                                            "ERESTART_RESTARTBLOCK"};
    if (number >= FIRST_KERNEL_ERRNO)
        return number - FIRST_KERNEL_ERRNO < (int64_t)KT_COUNT(of_kernel)
                   ? of_kernel[number - FIRST_KERNEL_ERRNO]
                   : NULL;
    return number <= ERANGE || has_usual_errors(numbering) ? strerrorname_np((int)number) : NULL;
}
