/* The syntax of markers: atrace's, and HiTrace's. */
#include "check.h"

#include "model/facts/marker.h"

static void syntax(char **arguments)
{
    /* A message, then its kind, process, track, name and number. */
    static const char *const cases[][2] = {
        {"B|42|save\n", "B 42 [] [save] []"},
        {"B|42|a|b  ", "B 42 [] [a|b] []"},
        {"E", "E 0 [] [] []"},
        {"E|", "E 0 [] [] []"},
        {"E|42 \n", "E 42 [] [] []"},
        {"I|42|vsync", "I 42 [] [vsync] []"},
        {"C|42|load|-1.5e+06", "C 42 [] [load] [-1.5e+06]"},
        {"C|42|a|b|7|category", "C 42 [] [a|b] [7]"},
        {"S|42|fetch|7", "S 42 [] [fetch] [7]"},
        {"F|42|fetch|-7", "F 42 [] [fetch] [-7]"},
        {"G|500|Loader|decode|7", "S 500 [Loader] [decode] [7]"},
        {"H|500|Loader|7", "F 500 [Loader] [] [7]"},
        {"H|500|Loader|decode|7", "F 500 [Loader] [decode] [7]"},
        {"N|500|Loader|cache miss", "I 500 [Loader] [cache miss] []"},
        {"B|700|H:draw ", "B 700 [] [H:draw] []"},
        {"B|700|H:draw|I62|key=value", "B 700 [] [H:draw] []"},
        {"S|700|H:fetch a file 41", "S 700 [] [H:fetch a file] [41]"},
        {"C|700|H:pending 3", "C 700 [] [H:pending] [3]"},
        {"S|700|H:fetch|41|I62|net|key=value", "S 700 [] [H:fetch] [41]"},
    };
    static const char *const plain[] = {
        "",           "hello",     "B",           "B|42|",  "B|x|name",  "Error", "C|1|load|07",   "C|1|a|1.",
        "C|1|load 3", "S|1|a|1.5", "G|1|track|7", "H|1||7", "N|1|track", "X|1|a", "B|4294967296|a"};
    char text[256];
    (void)arguments;
    for (size_t i = 0; i < KT_COUNT(cases); i++) {
        struct kt_marker marker = kt_marker_parse(kt_span_of(cases[i][0]));
        snprintf(text, sizeof(text), "%c %d [%.*s] [%.*s] [%.*s]", marker.kind ? (char)marker.kind : '?',
                 marker.process, (int)marker.track.size, marker.track.data, (int)marker.name.size,
                 marker.name.data, (int)marker.number.size, marker.number.data);
        CHECK_TEXT(text, cases[i][1]);
    }
    for (size_t i = 0; i < KT_COUNT(plain); i++) {
        struct kt_marker marker = kt_marker_parse(kt_span_of(plain[i]));
        CHECK(marker.kind == KT_MARKER_PLAIN && kt_span_is(marker.name, plain[i]));
        CHECK(!marker.track.size && !marker.number.size);
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_cases((const struct test_case[]){CASE(syntax), {0}}, argv);
}
