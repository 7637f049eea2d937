core_sources += files(
  '../../model/scope.c',
  'catalogue.c',
  'chunks.c',
  'contents.c',
  'frame.c',
  'journal.c',
  'log_folder.c',
  'seal.c',
  'segments.c',
  'writer.c',
)
