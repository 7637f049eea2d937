#include "output/tables/flame.h"

#include "base/text/digits.h"
#include "base/text/escape.h"
#include "output/tables/table_output.h"

#include <inttypes.h>

/* In pixels. */
#define WIDTH 1200
#define MARGIN 10
#define HEADER 40
#define ROW_HEIGHT 16
#define CHARACTER_WIDTH 6.7
#define NARROWEST 0.1

struct stack {
    struct kt_span frames;
    int64_t weight;
};

struct box {
    struct kt_span name;
    size_t depth;
    double start;
    int64_t weight;
};

struct graph {
    const struct kt_table *table;
    bool weighs_time;
    KT_VECTOR(struct stack) stacks;
    KT_VECTOR(struct box) open, boxes;
    double total;
    size_t depth;
    struct kt_buffer name;
};

void kt_put_folded(struct kt_buffer *out, const struct kt_table *stacks, size_t weight)
{
    for (size_t i = 0; i < kt_table_row_count(stacks); i++) {
        const struct kt_cell *row = kt_table_row(stacks, i);
        if (row[weight].i <= 0)
            continue;
        kt_put_one_line(out, row->text);
        kt_put_char(out, ' ');
        kt_put_signed(out, row[weight].i);
        kt_put_char(out, '\n');
    }
}

/* Frame by frame, so that all of a function's stacks are neighbours. */
static int compare_stacks(const void *first, const void *second)
{
    struct kt_span a = ((const struct stack *)first)->frames, b = ((const struct stack *)second)->frames;
    size_t at = 0;
    while (at < a.size && at < b.size && a.data[at] == b.data[at])
        at++;
    if (at == a.size || at == b.size)
        return KT_COMPARE(a.size, b.size);
    return a.data[at] == ';' ? -1 : b.data[at] == ';' ? 1 : (uint8_t)a.data[at] - (uint8_t)b.data[at];
}

static double pixels(const struct graph *graph, double weight)
{
    return weight / graph->total * (WIDTH - 2 * MARGIN);
}

static bool close_boxes(struct graph *graph, size_t kept)
{
    for (; graph->open.count > kept; graph->open.count--) {
        struct box box = graph->open.items[graph->open.count - 1];
        if (pixels(graph, (double)box.weight) < NARROWEST)
            continue;
        graph->depth = KT_MAX(graph->depth, box.depth + 1);
        if (!KT_PUSH(&graph->boxes, box))
            return false;
    }
    return true;
}

static bool add_stack(struct graph *graph, struct stack stack, double start)
{
    size_t depth = 0;
    for (struct kt_span name = kt_span_of("all");; name = kt_span_cut(&stack.frames, ';')) {
        bool continues = depth < graph->open.count && kt_span_equal(graph->open.items[depth].name, name);
        if (!continues &&
            !(close_boxes(graph, depth) && KT_PUSH(&graph->open, (struct box){name, depth, start, 0})))
            return false;
        struct box *box = &graph->open.items[depth++];
        box->weight = kt_wrapping_add(box->weight, stack.weight);
        if (!stack.frames.size)
            return close_boxes(graph, depth);
    }
}

static bool lay_out(struct graph *graph, size_t weight)
{
    for (size_t i = 0; i < kt_table_row_count(graph->table); i++) {
        const struct kt_cell *row = kt_table_row(graph->table, i);
        if (row[weight].i > 0 && !KT_PUSH(&graph->stacks, (struct stack){row->text, row[weight].i}))
            return false;
        graph->total += (double)KT_MAX(0, row[weight].i);
    }
    KT_SORT(&graph->stacks, compare_stacks);
    double start = 0;
    for (size_t i = 0; i < graph->stacks.count; i++) {
        if (!add_stack(graph, graph->stacks.items[i], start))
            return false;
        start += (double)graph->stacks.items[i].weight;
    }
    return close_boxes(graph, 0);
}

/* At most `room` characters of it. */
static void put_xml_text(struct graph *graph, struct kt_span text, size_t room, struct kt_buffer *out)
{
    size_t length = 0, written = 0;
    graph->name.size = 0;
    kt_put_one_line(&graph->name, text);
    text = kt_buffer_since(&graph->name, 0);
    for (size_t i = 0; i < text.size; i++)
        length += (text.data[i] & 0xc0) != 0x80;
    for (size_t i = 0; i < text.size; i++) {
        struct kt_span rest = kt_span_from(text, i);
        if ((rest.data[0] & 0xc0) != 0x80 && length > room && ++written == room) {
            kt_put_text(out, "&#8230;");
            return;
        }
        /* XML has no place for these two code points. */
        if (kt_span_starts(rest, "\xef\xbf\xbe") || kt_span_starts(rest, "\xef\xbf\xbf")) {
            kt_put_char(out, '?');
            i += 2;
        } else if (strchr("&<>\"'", rest.data[0])) {
            kt_put_format(out, "&#%d;", rest.data[0]);
        } else {
            kt_put_char(out, rest.data[0]);
        }
    }
}

/* A function has the same warm colour everywhere. The two rows at the bottom are no functions. */
static uint32_t colour_of(const struct box *box)
{
    uint32_t shade = (uint32_t)(kt_hash_span(0, box->name) >> 32);
    if (box->depth < 2)
        return 0xa8bcd8 + 0x010101 * (shade % 24);
    return (225 + shade % 31) << 16 | (110 + shade / 31 % 110) << 8 | (50 + shade / 4096 % 40);
}

/* Whole numbers, so that the locale has no say. */
static void put_attribute(struct kt_buffer *out, const char *name, double value)
{
    int64_t hundredths = (int64_t)(KT_MAX(0, value) * 100 + 0.5);
    kt_put_format(out, " %s=\"%" PRId64 ".%02d\"", name, hundredths / 100, (int)(hundredths % 100));
}

static void put_box(struct graph *graph, const struct box *box, struct kt_buffer *out)
{
    double x = MARGIN + pixels(graph, box->start), width = pixels(graph, (double)box->weight);
    size_t y = HEADER + (graph->depth - 1 - box->depth) * ROW_HEIGHT;
    kt_put_text(out, "<g><title>");
    put_xml_text(graph, box->name, SIZE_MAX, out);
    if (graph->weighs_time)
        kt_put_format(out, " (%s", kt_duration_text(box->weight, graph->table->counts_ticks).text);
    else
        kt_put_format(out, " (%" PRId64 " stacks", box->weight);
    kt_put_format(out, ", %.2f%%)</title><rect", 100 * (double)box->weight / graph->total);
    put_attribute(out, "x", x);
    put_attribute(out, "width", width > 3 ? width - 0.5 : width);
    kt_put_format(out, " y=\"%zu\" height=\"%d\" fill=\"#%06" PRIx32 "\"/>", y, ROW_HEIGHT - 1,
                  colour_of(box));
    if (width >= 4 + 3 * CHARACTER_WIDTH) {
        kt_put_text(out, "<text");
        put_attribute(out, "x", x + 2);
        kt_put_format(out, " y=\"%zu\">", y + ROW_HEIGHT - 5);
        put_xml_text(graph, box->name, (size_t)((width - 4) / CHARACTER_WIDTH), out);
        kt_put_text(out, "</text>");
    }
    kt_put_text(out, "</g>\n");
}

void kt_put_flame_graph(struct kt_buffer *out, const struct kt_table *stacks, size_t weight,
                        const char *title)
{
    struct graph graph = {.table = stacks, .weighs_time = stacks->columns[weight].type == KT_COLUMN_DURATION};
    out->failed |= !lay_out(&graph, weight);
    size_t height = HEADER + graph.depth * ROW_HEIGHT + MARGIN;
    kt_put_format(
        out,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" viewBox=\"0 0 %d %zu\" "
        "font-family=\"monospace\" font-size=\"11\">\n"
        "<style>g:hover rect { stroke: black }</style>\n"
        "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n"
        "<text x=\"%d\" y=\"24\" font-size=\"15\" text-anchor=\"middle\">",
        WIDTH, height, WIDTH, height, WIDTH / 2);
    put_xml_text(&graph, kt_span_of(title), SIZE_MAX, out);
    kt_put_text(out, graph.boxes.count ? "</text>\n" : ": nothing is selected</text>\n");
    for (size_t i = 0; i < graph.boxes.count; i++)
        put_box(&graph, &graph.boxes.items[i], out);
    kt_put_text(out, "</svg>\n");
    out->failed |= graph.name.failed;
    kt_buffer_free(&graph.name);
    free(graph.stacks.items);
    free(graph.open.items);
    free(graph.boxes.items);
}
