/* Runs saved inputs, each with every use, and needs no libFuzzer. */
#include "base/io/file.h"
#include "fuzz.h"

#include <stdio.h>

int main(int count, char **paths)
{
    for (int i = 1; i < count; i++) {
        struct kt_buffer input = {0};
        fprintf(stderr, "%s\n", paths[i]);
        require(!kt_read_whole(paths[i], 64 * KT_MIB, &input));
        printf("%s: %s\n", paths[i],
               run_input(kt_buffer_since(&input, 0), EVERY_USE) ? "opens" : "is refused");
        kt_buffer_free(&input);
    }
    return 0;
}
