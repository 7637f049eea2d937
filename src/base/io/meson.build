core_sources += files(
  'archive.c',
  'draft.c',
  'file.c',
  'file_set.c',
  'flow.c',
  'folder.c',
  'hex_dump.c',
  'input.c',
  'spill.c',
  'unpack.c',
  'watch.c',
)
