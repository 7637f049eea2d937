/* What the files that call libbpf share. */
#ifndef KT_FTRACE_BTF_BTF_STATE_H
#define KT_FTRACE_BTF_BTF_STATE_H

#include "base/arena.h"
#include "base/library.h"
#include "base/map.h"
#include "formats/ftrace/btf/btf.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <pthread.h>

/* clang-format off */
#define KT_BPF_CALLS(CALL)                                                                                 \
    CALL(libbpf_set_print) CALL(libbpf_get_error) CALL(btf__new) CALL(btf__parse_raw_split) CALL(btf__free) \
    CALL(btf__type_cnt) CALL(btf__type_by_id) CALL(btf__name_by_offset) CALL(btf__resolve_size)            \
    CALL(btf__set_pointer_size) CALL(btf__new_empty) CALL(btf__set_endianness) CALL(btf__add_type)         \
    CALL(btf__add_ptr) CALL(btf__add_struct) CALL(btf__add_union) CALL(btf__add_func)   \
    CALL(btf__add_func_proto) CALL(btf__add_func_param) CALL(btf__raw_data)
/* clang-format on */
KT_LIBRARY(kt_libbpf, KT_SONAME_BPF, KT_BPF_CALLS)

/* A type with a name, or one of an enumeration's values. */
struct kt_btf_entry {
    const char *name;
    const struct btf *owner;
    const struct btf_type *type;
    union {
        uint64_t value;
        const struct kt_prototype *prototype; /* once it has been asked for */
    };
    bool is_ambiguous;
};

enum kt_btf_names { KT_BTF_FUNCTIONS, KT_BTF_ENUMERATORS, KT_BTF_STRUCTURES, KT_BTF_NAME_KINDS };

struct kt_btf {
    struct kt_libbpf calls;
    unsigned long_size;
    KT_VECTOR(struct btf *) parts; /* the kernel's, then the modules' */
    atomic_bool lacked_memory;

    /* Each kind of name is indexed when it is first asked for. */
    pthread_mutex_t lock;
    struct kt_arena arena;
    struct kt_map entries[KT_BTF_NAME_KINDS];
    bool is_indexed[KT_BTF_NAME_KINDS];
};

/* NULL if there is none. It takes the lock. */
struct kt_btf_entry *kt_btf_find(struct kt_btf *btf, enum kt_btf_names kind, struct kt_span name);
/* "" for a bad offset. */
const char *kt_btf_name(const struct kt_btf *btf, const struct btf *owner, uint32_t offset);
/* The type behind typedefs and qualifiers, whose number `*id` becomes; or NULL. */
const struct btf_type *kt_btf_plain_type(const struct kt_btf *btf, const struct btf *owner, uint32_t *id);

#endif
