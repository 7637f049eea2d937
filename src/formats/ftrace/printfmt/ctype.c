#include "formats/ftrace/printfmt/ctype.h"

#define AS_LONG 0

static const struct {
    const char *names;
    uint8_t size;
    bool is_signed;
} typedefs[] = {
    {"u8 __u8 uint8_t u_char u_int8_t blk_status_t", 1, false},
    {"s8 __s8 int8_t", 1, true},
    {"u16 __u16 uint16_t ushort u_short __le16 __be16 __sum16 umode_t sa_family_t", 2, false},
    {"s16 __s16 int16_t", 2, true},
    {"u32 __u32 uint32_t uint u_int __le32 __be32 __wsum gfp_t dev_t uid_t gid_t fmode_t blk_opf_t nid_t "
     "req_flags_t slab_flags_t vm_fault_t isolate_mode_t",
     4, false},
    {"s32 __s32 int32_t pid_t clockid_t __kernel_rwf_t rwf_t", 4, true},
    {"u64 __u64 uint64_t __le64 __be64 sector_t blkcnt_t", 8, false},
    {"s64 __s64 int64_t loff_t ktime_t time64_t", 8, true},
    {"size_t ulong u_long uintptr_t pgoff_t ino_t vm_flags_t", AS_LONG, false},
    {"ssize_t ptrdiff_t intptr_t off_t", AS_LONG, true},
};

static const char qualifiers[] = "const volatile static register __user __iomem __force __rcu __percpu";
static const char specifiers[] =
    "void char short int long signed __signed__ unsigned bool _Bool struct union enum";

static bool find_typedef(struct kt_span word, unsigned long_size, struct kt_ctype *type)
{
    for (size_t i = 0; i < KT_COUNT(typedefs); i++) {
        if (kt_span_is_among(word, typedefs[i].names)) {
            *type = kt_integer_ctype(typedefs[i].size == AS_LONG ? long_size : typedefs[i].size,
                                     typedefs[i].is_signed);
            return true;
        }
    }
    return false;
}

bool kt_ctype_is_word(struct kt_span word)
{
    struct kt_ctype unused;
    return kt_span_is_among(word, qualifiers) || kt_span_is_among(word, specifiers) ||
           find_typedef(word, 8, &unused);
}

static struct kt_span parse_word(struct kt_span *rest)
{
    *rest = kt_span_trim(*rest);
    size_t size = 0;
    while (size < rest->size && kt_is_word(rest->data[size]))
        size++;
    struct kt_span word = {rest->data, size ? size : KT_MIN(rest->size, 1)};
    *rest = kt_span_from(*rest, word.size);
    return word;
}

struct kt_ctype kt_ctype_parse(struct kt_span spelling, unsigned long_size)
{
    struct kt_ctype type = kt_integer_ctype(4, true);
    unsigned longs = 0;
    bool sign_given = false;
    for (struct kt_span word; (word = parse_word(&spelling)).size;) {
        if (kt_span_is_among(word, qualifiers) || kt_span_is(word, "int"))
            continue;
        if (kt_span_is(word, "*")) {
            type = kt_pointer_ctype(type, long_size);
        } else if (kt_span_is_among(word, "signed __signed__ unsigned")) {
            type.is_signed = !kt_span_is(word, "unsigned");
            sign_given = true;
        } else if (kt_span_is_among(word, "char void")) {
            /* The kernel is built with an unsigned char, and GNU C counts a void as one byte. */
            type = kt_integer_ctype(1, sign_given && type.is_signed);
        } else if (kt_span_is(word, "short")) {
            type.size = 2;
        } else if (kt_span_is(word, "long")) {
            type.size = (uint8_t)(longs++ ? 8 : long_size);
        } else if (kt_span_is_among(word, "bool _Bool")) {
            type = (struct kt_ctype){.kind = KT_CTYPE_BOOL, .size = 1};
        } else if (kt_span_is_among(word, "enum struct union")) {
            type = kt_span_is(word, "enum") ? kt_integer_ctype(4, false)
                                            : (struct kt_ctype){.kind = KT_CTYPE_OPAQUE};
            struct kt_span tag = parse_word(&spelling);
            type.tag = kt_span_is(word, "struct") ? tag : type.tag;
        } else if (!find_typedef(word, long_size, &type)) {
            type = (struct kt_ctype){.kind = KT_CTYPE_OPAQUE};
        }
    }
    return type;
}

struct kt_ctype kt_ctype_promote(struct kt_ctype type)
{
    if (type.kind == KT_CTYPE_OPAQUE)
        return kt_integer_ctype(8, false);
    return type.size < 4 ? kt_integer_ctype(4, true) : kt_integer_ctype(type.size, type.is_signed);
}

struct kt_ctype kt_ctype_common(struct kt_ctype a, struct kt_ctype b)
{
    a = kt_ctype_promote(a);
    b = kt_ctype_promote(b);
    if (a.size != b.size)
        return a.size > b.size ? a : b;
    return kt_integer_ctype(a.size, a.is_signed && b.is_signed);
}
