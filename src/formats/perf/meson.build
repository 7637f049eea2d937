library_sources += files(
  'decode.c',
  'dialect.c',
  'features.c',
  'header.c',
  'kernel_symbols.c',
  'perf.c',
  'records.c',
  'scan.c',
  'simpleperf.c',
  'stacks.c',
  'survey.c',
  'tasks.c',
  'types.c',
  'user_symbols.c',
)
# Shared with the Perfetto reader.
library_sources += files('../../model/extents.c', '../../model/file_blocks.c', '../ftrace/made_formats.c')
core_sources += files('../../output/lines/stack_lines.c')
