/* Takes the place of this folder in the static recorder, which has no libdw. */
#include "record/capture/stacks/user_stacks.h"

kt_error *kt_user_stacks_open(struct kt_session *session, const struct kt_request *request,
                              struct kt_user_stacks **stacks)
{
    (void)session, (void)request, (void)stacks;
    return kt_fail(KT_BAD_USAGE,
                   "--user-stacks needs libdw, which the static recorder lacks; use the whole program");
}

kt_error *kt_user_stacks_attach(struct kt_user_stacks *stacks, struct kt_metadata *metadata)
{
    (void)stacks, (void)metadata;
    return NULL;
}

kt_error *kt_user_stacks_prepare(struct kt_user_stacks *stacks)
{
    (void)stacks;
    return NULL;
}

void kt_user_stacks_switch(struct kt_user_stacks *stacks, bool on)
{
    (void)stacks, (void)on;
}

void kt_user_stacks_free(struct kt_user_stacks *stacks)
{
    (void)stacks;
}

struct kt_cpu_stacks *kt_user_stacks_of(struct kt_user_stacks *stacks, uint16_t cpu)
{
    (void)stacks, (void)cpu;
    return NULL;
}

kt_error *kt_user_stacks_take(struct kt_user_stacks *stacks, uint16_t cpu)
{
    (void)stacks, (void)cpu;
    return NULL;
}

kt_error *kt_user_stacks_flush(struct kt_user_stacks *stacks)
{
    (void)stacks;
    return NULL;
}

void kt_user_stacks_tell(struct kt_user_stacks *stacks)
{
    (void)stacks;
}
