#include "base/library.h"

#include <dlfcn.h>
#include <stdio.h>

kt_error *kt_library_load(const char *soname, const char *names, void *calls)
{
    void *library = dlopen(soname, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!library)
        return kt_fail(KT_SYSTEM, "this needs the library %s; install it (%s)", soname, dlerror());
    void *call = library;
    char name[128];
    for (struct kt_span rest = kt_span_of(names); call && rest.size; calls = (char *)calls + sizeof(call)) {
        struct kt_span word = kt_span_cut(&rest, ' ');
        snprintf(name, sizeof(name), "%.*s", (int)word.size, word.data);
        call = dlsym(library, name);
        memcpy(calls, (void *)&call, sizeof(call));
    }
    dlclose(library);
    return call ? NULL : kt_fail(KT_SYSTEM, "the library %s is too old: it has no %s()", soname, name);
}
