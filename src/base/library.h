/*
 * Libraries that few inputs need are loaded when one does. Linked in the usual way, they and all that they
 * need would add a third to the time of a small report, and one has no static form.
 *
 *     #define ARCHIVE_CALLS(CALL) CALL(archive_read_new) CALL(archive_read_free)
 *     KT_LIBRARY(kt_libarchive, KT_SONAME_ARCHIVE, ARCHIVE_CALLS)
 *
 * gives `struct kt_libarchive`, with a pointer of the right type for each call, and kt_libarchive_load(),
 * which fills it. The library then stays loaded. meson.build finds the sonames.
 */
#ifndef KT_BASE_LIBRARY_H
#define KT_BASE_LIBRARY_H

#include "base/error.h"

/* `names` has spaces between them, and `calls` room for a pointer for each. */
kt_error *kt_library_load(const char *soname, const char *names, void *calls);

#define KT_LIBRARY_POINTER(name) __typeof__(name) *(name);
#define KT_LIBRARY_NAME(name) #name " "
#define KT_LIBRARY(library, soname, CALLS)                             \
    struct library {                                                   \
        CALLS(KT_LIBRARY_POINTER)                                      \
    };                                                                 \
    static inline kt_error *library##_load(struct library *calls)      \
    {                                                                  \
        return kt_library_load(soname, CALLS(KT_LIBRARY_NAME), calls); \
    }

#endif
