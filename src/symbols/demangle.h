/* The names that C++ and Rust compilers give to symbols, turned back into those of the source. */
#ifndef KT_SYMBOLS_DEMANGLE_H
#define KT_SYMBOLS_DEMANGLE_H

#include "base/buffer.h"

/* For one thread at a time. A zeroed struct is ready. */
struct kt_demangler {
    bool has_tried;
    char *(*cxx)(const char *name, char *to, size_t *size, int *status); /* libstdc++'s, if it is installed */
};

/* Appends the name as it is, if it is not mangled or cannot be read. */
void kt_demangle(struct kt_demangler *demangler, struct kt_span name, struct kt_buffer *out);
/* For what follows "_R". It may have appended something even if it fails. */
bool kt_demangle_rust_v0(struct kt_span name, struct kt_buffer *out);

#endif
