/* Compiles classes to instructions. */
#include "formats/ctf/decode/program.h"

struct compiler {
    KT_VECTOR(struct kt_ctf_op) ops;
    bool no_memory;
    bool may_spill;
    uint64_t alignment; /* that is due before the next instruction */
    size_t copy;        /* the copy that the next field may join, plus one */
};

static size_t emit(struct compiler *compiler, struct kt_ctf_op op)
{
    op.mask = compiler->alignment - 1;
    op.may_spill = compiler->may_spill &= op.code <= KT_CTF_DO_LEB128;
    compiler->alignment = 1;
    compiler->no_memory |= !KT_PUSH(&compiler->ops, op);
    return compiler->ops.count - 1;
}

/* Makes all the instructions since then belong to the one at `at`. */
static void enclose(struct compiler *compiler, size_t at)
{
    if (!compiler->no_memory)
        compiler->ops.items[at].skip = (uint32_t)(compiler->ops.count - at - 1);
}

static void compile(struct compiler *compiler, const struct kt_ctf_class *class, uint32_t to);

static void compile_apart(struct compiler *compiler, const struct kt_ctf_class *class)
{
    compiler->copy = 0;
    compile(compiler, class, 0);
    emit(compiler, (struct kt_ctf_op){.code = KT_CTF_DO_END});
    compiler->copy = 0;
}

static void compile_options(struct compiler *compiler, const struct kt_ctf_class *class, size_t select)
{
    for (uint32_t i = 0; i < class->member_count; i++)
        for (size_t j = 0; j < class->members[i].choice_count; j++)
            emit(compiler, (struct kt_ctf_op){.code = KT_CTF_DO_CHOICE,
                                              .to = i,
                                              .size = class->members[i].size,
                                              .range = &class->members[i].choices[j]});
    size_t choice = select + 1;
    for (size_t i = 0; i < class->member_count && !compiler->no_memory; i++) {
        for (size_t j = 0; j < class->members[i].choice_count; j++, choice++)
            compiler->ops.items[choice].skip = (uint32_t)(compiler->ops.count - choice);
        compiler->ops.items[select].size = (uint32_t)(choice - select - 1);
        compile_apart(compiler, &class->members[i]);
    }
}

static enum kt_ctf_code code_of(const struct kt_ctf_class *class)
{
    if (class->kind == KT_CLASS_INTEGER && class->length == (uint64_t)8 * class->size &&
        class->alignment >= 8 && !class->is_signed && !class->reversed_bits)
        return KT_CTF_DO_WORD;
    if (kt_ctf_is_number(class))
        return class->extent == KT_CTF_FIXED ? KT_CTF_DO_BITS : KT_CTF_DO_LEB128;
    if (class->kind == KT_CLASS_STRING || class->kind == KT_CLASS_BLOB)
        return class->extent == KT_CTF_TERMINATED && class->encoding < KT_CTF_UTF16 ? KT_CTF_DO_STRING
                                                                                    : KT_CTF_DO_BYTES;
    return class->kind == KT_CLASS_ARRAY ? KT_CTF_DO_ARRAY : KT_CTF_DO_SELECT;
}

static void compile_alone(struct compiler *compiler, const struct kt_ctf_class *class, uint32_t to)
{
    enum kt_ctf_code code = code_of(class);
    size_t at =
        emit(compiler,
             (struct kt_ctf_op){
                 .code = code, .to = to, .size = code == KT_CTF_DO_WORD ? class->size : 0, .class = class});
    if (code == KT_CTF_DO_ARRAY)
        compile_apart(compiler, class->members);
    else if (code == KT_CTF_DO_SELECT)
        compile_options(compiler, class, at);
    enclose(compiler, at);
}

static bool is_plain(const struct kt_ctf_class *class)
{
    if (kt_ctf_is_number(class))
        return kt_ctf_is_plain_number(class);
    return kt_ctf_is_inline(class) && (class->kind != KT_CLASS_ARRAY || kt_ctf_is_packed(class));
}

/* A field joins a copy if no padding can come between them. */
static void compile_plain(struct compiler *compiler, const struct kt_ctf_class *class, uint32_t to)
{
    uint64_t alignment = compiler->alignment;
    const struct kt_ctf_op *open = compiler->copy ? &compiler->ops.items[compiler->copy - 1] : NULL;
    bool joins = open && open->to + open->size == to && alignment <= KT_MAX(open->mask + 1, 8) &&
                 (uint64_t)8 * open->size % alignment == 0;
    size_t at =
        joins ? compiler->copy - 1 : emit(compiler, (struct kt_ctf_op){.code = KT_CTF_DO_COPY, .to = to});
    if (compiler->no_memory)
        return;
    compiler->ops.items[at].size += class->size;
    if (compiler->ops.items[at].mask < 7) {
        compiler->alignment = alignment;
        compile_alone(compiler, class, to);
        enclose(compiler, at);
    }
    compiler->alignment = 1;
    compiler->copy = at + 1;
}

static void compile(struct compiler *compiler, const struct kt_ctf_class *class, uint32_t to)
{
    compiler->alignment = KT_MAX(compiler->alignment, class->alignment);
    if (class->kind == KT_CLASS_STRUCT) {
        for (size_t i = 0; i < class->member_count; i++)
            compile(compiler, &class->members[i], to + class->members[i].offset);
    } else if (is_plain(class)) {
        compile_plain(compiler, class, to);
    } else {
        compiler->copy = 0;
        compile_alone(compiler, class, to);
    }
}

const struct kt_ctf_op *kt_ctf_compile(struct kt_arena *arena, struct kt_ctf_class *const *scopes,
                                       enum kt_ctf_scope first, enum kt_ctf_scope last)
{
    struct compiler compiler = {.alignment = 1, .may_spill = first != KT_CTF_PACKET_CONTEXT};
    for (enum kt_ctf_scope scope = first; scope <= last; scope++)
        if (scopes[scope])
            compile(&compiler, scopes[scope], scopes[scope]->offset);
    emit(&compiler, (struct kt_ctf_op){.code = KT_CTF_DO_END});
    for (struct kt_ctf_op *op = compiler.ops.items;
         !compiler.no_memory && op < compiler.ops.items + compiler.ops.count; op++)
        op->is_last = op->code != KT_CTF_DO_END && op->code != KT_CTF_DO_CHOICE &&
                      op[1 + op->skip].code == KT_CTF_DO_END && !op[1 + op->skip].mask;
    const struct kt_ctf_op *program =
        compiler.no_memory ? NULL
                           : kt_arena_copy(arena, compiler.ops.items, compiler.ops.count * sizeof(*program));
    free(compiler.ops.items);
    return program;
}
