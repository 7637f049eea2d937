# Link-time optimisation would make these slow to link, and would keep the checksums from being replaced.
if get_option('b_lto')
  subdir_done()
endif

harness = declare_dependency(
  link_whole: static_library(
    'fuzz-harness',
    ['files.c', 'requests.c', 'run.c', 'uses.c'],
    viewer_sources,
    dependencies: internal_api,
  ),
  link_args: '-Wl,--wrap=crc32_z',
  dependencies: internal_api,
)
executable('fuzz-replay', 'replay.c', dependencies: harness)
if '-fsanitize=fuzzer-no-link' in get_option('c_args')
  executable('fuzzer', 'fuzzer.c', link_args: ['-fsanitize=fuzzer', '-Wl,--wrap=__ubsan_handle_pointer_overflow'], dependencies: harness)
endif
