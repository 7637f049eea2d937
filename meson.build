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
dependencies = [threads, dependency('libzstd'), dependency('zlib'), dependency('libpcre2-8'), dependency('json-c'),
  dependency('sqlite3'), dependency('libseccomp'), dependency('libtracefs', include_type: 'system'), compiler.find_library('opencsd_c_api'), compiler.find_library('m')]
public_headers = include_directories('include')
all_headers = include_directories('include', 'src')

fs = import('fs')
library_sources = files(run_command('sh', '-c', 'find src -name "*.c" ! -path "src/cli/*" ! -path "src/serve/*" ! -path "src/chart/*" | sort', check: true).stdout().split())
cli_sources = files(run_command('sh', '-c', 'find src/cli src/serve src/chart -name "*.c" | sort', check: true).stdout().split())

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

subdir('web')
executable('kestrace', cli_sources, page, dependencies: [internal_api, dependency('libmicrohttpd')], install: true)

babeltrace = compiler.find_library('babeltrace-ctf', has_headers: 'babeltrace/ctf-writer/writer.h', required: false)
if babeltrace.found()
  executable('babeltrace-writer', 'bench/babeltrace-writer.c', dependencies: [public_api, babeltrace])
endif
subdir('plugins/kernelshark')
subdir('tests/c')
foreach path : run_command('find', 'examples', '-name', '*.c', check: true).stdout().split()
  executable(fs.stem(path), path, dependencies: public_api)
endforeach
if fs.exists('python/meson.build')
  subdir('python')
endif
executable('floor', 'bench/floor.c')
if kshark.found()
  executable('kshark-load', 'bench/kshark-load.c', dependencies: kshark)
endif
