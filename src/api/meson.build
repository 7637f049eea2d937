if has_command
  core_sources += files('record_options.c', 'recorded_program.c')
endif

library_sources += files(has_command ? 'record.c' : 'no_record.c')
library_sources += files(
  'analyse.c',
  'call.c',
  'convert.c',
  'convert_options.c',
  'result.c',
  'sql.c',
  'arrow/column.c',
  'arrow/shape.c',
  'arrow/stream.c',
  'arrow/tables.c',
)
