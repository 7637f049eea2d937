project(
  'kestrace',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu17', 'buildtype=release', 'debug=true', 'b_lto=true', 'warning_level=2'],
)

compiler = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-D_FILE_OFFSET_BITS=64',
  '-DKT_VERSION="@0@"'.format(meson.project_version()),
  compiler.get_supported_arguments('-Wshadow', '-Wmissing-prototypes', '-Wvla'),
  language: 'c',
)

threads = dependency('threads')
dependencies = [threads, dependency('libzstd'), dependency('zlib'), dependency('libpcre2-8')]
public_headers = include_directories('include')
all_headers = include_directories('include', 'src')

library_sources = []
subdir('src/base')
subdir('src/model')
subdir('src/formats/ftrace')
subdir('src/formats/tracedat')
subdir('src/render')
subdir('src/engine')
subdir('src/cli')

# The command and the engine's tests use what the shared library hides.
internals = static_library(
  'kestrace-internals',
  library_sources,
  include_directories: all_headers,
  dependencies: dependencies,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
internal_api = declare_dependency(link_with: internals, include_directories: all_headers, dependencies: dependencies)

library = shared_library('kestrace', link_whole: internals, dependencies: dependencies, version: '0.1.0', install: true)
public_api = declare_dependency(link_with: library, include_directories: public_headers, dependencies: threads)
install_subdir('include/kestrace', install_dir: get_option('includedir'))
import('pkgconfig').generate(library, description: 'Read Linux traces of any size')

executable('kestrace', cli_sources, dependencies: internal_api, install: true)

subdir('plugins/kernelshark')
subdir('tests/c')
executable('count_switches', 'examples/count_switches.c', dependencies: public_api)
executable('floor', 'bench/floor.c')
if kshark.found()
  executable('kshark-load', 'bench/kshark-load.c', dependencies: kshark)
endif
