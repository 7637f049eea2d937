/* The kernel's events and tracers, from the folder that tests/record/test_record.py makes. */
#include "check.h"

#include <kestrace/kernel.h>

static void lists(char **arguments)
{
    kt_kernel *kernel;
    const kt_type *type, *again;
    CHECK_ERROR(kt_kernel_open("/no/such/folder", &kernel), KT_SYSTEM, "no tracefs");
    OK(kt_kernel_open(arguments[0], &kernel));
    CHECK_TEXT(kt_kernel_tracer(kernel, 1), "nop");
    CHECK(!kt_kernel_tracer(kernel, 2));
    CHECK_TEXT(kt_kernel_event(kernel, 1), "test:tick");
    CHECK(!kt_kernel_event(kernel, 2));
    OK(kt_kernel_event_type(kernel, 1, &type));
    OK(kt_kernel_event_type(kernel, 1, &again));
    CHECK(type == again && kt_type_field_count(type) == 1);
    CHECK_TEXT(kt_type_name(type), "tick");
    CHECK_TEXT(kt_field_name(kt_type_field(type, 0)), "n");
    CHECK_ERROR(kt_kernel_event_type(kernel, 2, &type), KT_BAD_USAGE, "none with the index 2");
    kt_kernel_close(kernel);
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_cases((const struct test_case[]){CASE(lists), {0}}, argv);
}
