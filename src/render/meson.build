core_sources += files(
  'babeltrace_lines.c',
  'calls.c',
  'data_lines.c',
  'flame.c',
  'histogram.c',
  'line_forms.c',
  'printer.c',
  'table.c',
  'table_output.c',
  'table_text.c',
  'text_lines.c',
)
