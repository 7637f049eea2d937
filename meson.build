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
  compiler.sizeof('long') == 4 ? ['-D_TIME_BITS=64'] : [],
  '-DKT_VERSION="@0@"'.format(meson.project_version()),
  compiler.get_supported_arguments('-Wshadow', '-Wmissing-prototypes', '-Wvla'),
  # A wide load of members that were just stored one by one stalls, which cost funcs a fifth of its time.
  compiler.get_supported_arguments('-fno-tree-slp-vectorize'),
  language: 'c',
)
public_headers = include_directories('include')
all_headers = include_directories('include', 'src')

is_recorder = get_option('recorder')
is_wheel = get_option('wheel') != 'none'
has_command = get_option('wheel') != 'package'

# By pkg-config's name, with the Debian package that has each.
needed = {'libzstd': 'libzstd-dev', 'zlib': 'zlib1g-dev', 'libpcre2-8': 'libpcre2-dev'}
if has_command
  needed += {'libtracefs': 'libtracefs-dev', 'libtraceevent': 'libtraceevent-dev'}
endif
if not is_recorder
  needed += {'json-c': 'libjson-c-dev', 'sqlite3': 'libsqlite3-dev', 'libseccomp': 'libseccomp-dev'}
endif
# These are loaded when an input needs them: see src/base/library.h.
loaded = {'libarchive': 'libarchive-dev', 'libdw': 'libdw-dev', 'libelf': 'libelf-dev', 'libbpf': 'libbpf-dev'}
loaded += {'libkdumpfile': 'libkdumpfile-dev', 'libaddrxlat': 'libkdumpfile-dev'}
loaded += has_command ? {'libmicrohttpd': 'libmicrohttpd-dev'} : {}
loaded = is_recorder ? {} : loaded
python = import('python').find_installation(required: is_wheel)
has_python = not is_recorder and python.found() and python.language_version().version_compare('>= 3.10')
# Meson takes Python's headers for granted once it has found Python.
has_python = has_python and import('fs').exists(python.get_path('include') / 'Python.h')
threads = dependency('threads')
dependencies = [threads, compiler.find_library('m'), compiler.find_library('dl', required: false)]
missing = is_wheel and not has_python ? ['python3-dev'] : []
foreach name, package : needed
  dependencies += dependency(
    name,
    version: name == 'sqlite3' ? '>= 3.38' : [],
    static: is_recorder,
    include_type: 'system',
    method: 'pkg-config',
    required: false,
  )
  missing += dependencies[-1].found() ? [] : [package]
endforeach
readelf = run_command(compiler.cmd_array(), '-print-prog-name=readelf', check: true).stdout().strip()
foreach name, package : loaded
  found = dependency(name, include_type: 'system', method: 'pkg-config', required: false)
  if not found.found()
    missing += missing.contains(package) ? [] : [package]
    continue
  endif
  dependencies += found.partial_dependency(compile_args: true, includes: true)
  file = found.get_variable(pkgconfig: 'libdir') / name + '.so'
  soname = run_command(readelf, '-d', file, check: true).stdout().split('(SONAME)')[1].split('[')[1].split(']')[0]
  add_project_arguments('-DKT_SONAME_@0@="@1@"'.format(name.substring(3).to_upper(), soname), language: 'c')
endforeach
if missing.length() > 0
  error(
    'Kestrace needs libraries that are missing or too old. On Debian and Ubuntu, run this; elsewhere install',
    'their equivalents:\n\n    sudo apt install pkg-config',
    ' '.join(missing) + '\n',
  )
endif
opencsd = compiler.find_library(
  'opencsd_c_api',
  has_headers: 'opencsd/c_api/opencsd_c_api.h',
  required: is_recorder ? false : get_option('opencsd'),
)

# The core is what the static recorder is made of.
core_sources = []
core_cli_sources = []
library_sources = []
cli_sources = []
foreach folder : [
  'base',
  'model',
  'symbols',
  'formats/ftrace',
  'formats/tracedat',
  'formats/journal',
  'formats/tracefs',
  'formats/text',
  'formats/stm',
  'formats/ctf',
  'formats/perf',
  'formats/perfetto',
  'formats/vmcore',
  'engine',
  'timeline',
  'output',
  'analysis',
  'record',
  'api',
  'viewer',
  'cli',
]
  if has_command or folder != 'record'
    subdir('src' / folder)
  endif
endforeach

if not is_wheel
  subdir('systemd')
endif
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

# The command, the Python package and the engine's tests use what the libraries hide.
dependencies += opencsd
internals = static_library(
  'kestrace-internals',
  core_sources + library_sources,
  include_directories: all_headers,
  dependencies: dependencies,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
whole_program = declare_dependency(link_with: internals, include_directories: all_headers, dependencies: dependencies)

if has_command
  subdir('web')
  tool = executable('kestrace', core_cli_sources + cli_sources, page, dependencies: whole_program, install: true)
  subdir('man')
endif
subdir('python')
if is_wheel
  subdir_done()
endif

subdir('packaging')
library = shared_library(
  'kestrace',
  prelinked,
  link_args: '-Wl,--version-script=' + symbol_list,
  link_depends: symbol_list,
  dependencies: dependencies,
  version: '0.1.0',
  install: true,
)
static_library('kestrace', sealed, install: true)
public_api = declare_dependency(link_with: library, include_directories: public_headers, dependencies: threads)
install_subdir('include/kestrace', install_dir: get_option('includedir'))
import('pkgconfig').generate(
  library,
  description: 'Read and write Linux traces of any size',
  requires_private: ['libzstd', 'zlib', 'libpcre2-8', 'libtracefs', 'json-c', 'sqlite3', 'libseccomp'],
  libraries_private: (opencsd.found() ? ['-lopencsd_c_api', '-lopencsd', '-lstdc++'] : []) + ['-lm', '-pthread'],
)

subdir('plugins/kernelshark')

documents = get_option('datadir') / 'doc/kestrace'
install_data('README.md', install_dir: documents)
foreach folder : ['docs', 'examples', 'samples']
  install_subdir(folder, install_dir: documents, exclude_directories: 'python/__pycache__')
endforeach
meson.add_install_script(
  'packaging/finish-install',
  get_option('prefix') / get_option('libdir'),
  (has_python ? [] : ['the Python package, which needs python3-dev']) +
  (kshark.found() ? [] : ['the KernelShark plugin, which needs libkshark-dev and libtracecmd-dev']),
)

if not get_option('tests')
  subdir_done()
endif

internal_api = whole_program
if get_option('b_lto')
  # What is prelinked need not be optimised again. In several partitions, gcc would repeat the names it made up there.
  internal_api = declare_dependency(
    link_with: [static_library('kestrace-prelinked', prelinked), internals],
    link_args: compiler.get_id() == 'gcc' ? '-flto-partition=one' : [],
    include_directories: all_headers,
    dependencies: dependencies,
  )
endif
subdir('tests/c')
subdir('tests/fuzz')
foreach name : ['count_switches', 'triage', 'write_ctf']
  executable(name, 'examples' / name + '.c', dependencies: public_api)
endforeach

executable('ask', 'bench/ask.c', dependencies: public_api)
executable('floor', 'bench/floor.c')
if kshark.found()
  executable('kshark-load', 'bench/kshark-load.c', dependencies: kshark)
endif
babeltrace = compiler.find_library('babeltrace-ctf', required: false)
if babeltrace.found()
  executable('babeltrace-writer', 'bench/babeltrace-writer.c', dependencies: [public_api, babeltrace])
endif
