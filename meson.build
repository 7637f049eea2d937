project(
  'kestrace',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu17', 'buildtype=release', 'b_lto=true', 'b_lto_threads=4', 'warning_level=2'],
)

compiler = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-D_FILE_OFFSET_BITS=64',
  '-DKT_VERSION="@0@"'.format(meson.project_version()),
  compiler.get_supported_arguments('-Wshadow', '-Wmissing-prototypes', '-Wvla'),
  language: 'c',
)
public_headers = include_directories('include')
all_headers = include_directories('include', 'src')

# The core is what the static recorder is made of.
core_sources = []
core_cli_sources = []
library_sources = []
cli_sources = []
foreach folder : [
  'base',
  'model',
  'formats/ftrace',
  'formats/tracedat',
  'formats/journal',
  'formats/tracefs',
  'formats/text',
  'formats/stm',
  'formats/ctf',
  'formats/perfetto',
  'render',
  'engine',
  'analysis',
  'chart',
  'record',
  'serve',
  'cli',
]
  subdir('src' / folder)
endforeach

is_recorder = get_option('recorder')
threads = dependency('threads')
dependencies = [threads, compiler.find_library('m')]
foreach name : ['libzstd', 'zlib', 'libpcre2-8', 'libtracefs', 'libtraceevent']
  dependencies += dependency(name, static: is_recorder, include_type: 'system')
endforeach
install_data('systemd/kestrace-log.service', install_dir: 'lib/systemd/system')

if is_recorder
  executable(
    'kestrace',
    core_sources + core_cli_sources,
    c_args: ['-DKT_RECORDER_ONLY', '-ffunction-sections', '-fdata-sections'],
    link_args: ['-static', '-Wl,--gc-sections'],
    include_directories: all_headers,
    dependencies: dependencies,
    install: true,
  )
  subdir_done()
endif

foreach name : ['json-c', 'sqlite3', 'libseccomp']
  dependencies += dependency(name, include_type: 'system')
endforeach
dependencies += compiler.find_library('opencsd_c_api')

# The command, the Python package and the engine's tests use what the shared library hides.
internals = static_library(
  'kestrace-internals',
  core_sources + library_sources,
  include_directories: all_headers,
  dependencies: dependencies,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
internal_api = declare_dependency(link_with: internals, include_directories: all_headers, dependencies: dependencies)

library = shared_library('kestrace', link_whole: internals, dependencies: dependencies, version: '0.1.0', install: true)
public_api = declare_dependency(link_with: library, include_directories: public_headers, dependencies: threads)
install_subdir('include/kestrace', install_dir: get_option('includedir'))
import('pkgconfig').generate(library, description: 'Read and write Linux traces of any size')

subdir('web')
executable(
  'kestrace',
  core_cli_sources + cli_sources,
  page,
  dependencies: [internal_api, dependency('libmicrohttpd', include_type: 'system')],
  install: true,
)

subdir('python')
subdir('plugins/kernelshark')
subdir('tests/c')
foreach name : ['count_switches', 'write_ctf']
  executable(name, 'examples' / name + '.c', dependencies: public_api)
endforeach

executable('floor', 'bench/floor.c')
if kshark.found()
  executable('kshark-load', 'bench/kshark-load.c', dependencies: kshark)
endif
babeltrace = compiler.find_library('babeltrace-ctf', has_headers: 'babeltrace/ctf-writer/writer.h', required: false)
if babeltrace.found()
  executable('babeltrace-writer', 'bench/babeltrace-writer.c', dependencies: [public_api, babeltrace])
endif
