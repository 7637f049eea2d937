core_sources += files(
  'babeltrace_block.c',
  'convert.c',
  'pieces.c',
  'report.c',
  'text_block.c',
  'lines/babeltrace_lines.c',
  'lines/calls.c',
  'lines/data_lines.c',
  'lines/line_forms.c',
  'lines/printer.c',
  'lines/text_lines.c',
  'tables/flame.c',
  'tables/histogram.c',
  'tables/table.c',
  'tables/table_output.c',
  'tables/table_text.c',
)

library_sources += files(
  'export/chrome.c',
  'export/kernel_events.c',
  'export/labels.c',
  'export/perfetto.c',
  'export/tracks.c',
  'export/viewer_file.c',
)
