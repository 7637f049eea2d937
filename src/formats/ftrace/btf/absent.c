/* The static recorder cannot load libbpf. It saves BTF as it is, and never has a parsed one to ask. */
#include "base/error.h"
#include "formats/ftrace/btf/btf.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters, readability-non-const-parameter) */

kt_error *kt_btf_parse(struct kt_span bytes, unsigned long_size, struct kt_btf **btf)
{
    *btf = NULL;
    return kt_fail(KT_SYSTEM, "the static recorder cannot read BTF");
}

void kt_btf_free(struct kt_btf *btf)
{
}

bool kt_btf_lacked_memory(const struct kt_btf *btf)
{
    return false;
}

bool kt_btf_enumerator(struct kt_btf *btf, struct kt_span name, uint64_t *value)
{
    return false;
}

uint32_t kt_btf_struct_size(struct kt_btf *btf, struct kt_span structure)
{
    return 0;
}

const struct kt_prototype *kt_btf_prototype(struct kt_btf *btf, struct kt_span function)
{
    return NULL;
}

kt_kind kt_btf_parameter_kind(struct kt_btf *btf, struct kt_span name)
{
    return KT_ABSENT;
}

kt_error *kt_btf_put_subset(const struct kt_prototype *const *prototypes, size_t count, bool big_endian,
                            struct kt_buffer *out)
{
    return kt_fail(KT_SYSTEM, "the static recorder cannot read BTF");
}
/* NOLINTEND(misc-unused-parameters, readability-non-const-parameter) */
