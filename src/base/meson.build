core_sources += files(
  'arena.c',
  'buffer.c',
  'error.c',
  'intern.c',
  'map.c',
  'notices.c',
  'now.c',
  'pid_table.c',
  'pool.c',
  'queue.c',
  'cache/file.c',
  'cache/folder.c',
)

library_sources += files('library.c', 'protobuf.c')

subdir('io')
subdir('text')
