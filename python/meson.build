# The Python package, if Python's headers are there. Its module uses the stable ABI, so any Python from 3.10 loads it.
if not has_python
  subdir_done()
endif
python_headers = python.dependency()

site = python.get_install_dir(pure: false)
if not is_wheel and get_option('python.platlibdir') == ''
  # For Debian's /usr/local, Meson names a folder that Python does not search.
  site = run_command(python, files('find_site.py'), get_option('prefix'), site, check: true).stdout().strip()
endif
package_folder = site / 'kestrace'
module = shared_module(
  '_native',
  files(
    'common/errors.c',
    'common/schema.c',
    'ctf_writer/column.c',
    'ctf_writer/fields.c',
    'ctf_writer/module.c',
    'ctf_writer/stream.c',
    'ctf_writer/table.c',
    'ctf_writer/values.c',
    'ctf_writer/writer.c',
    'native/babeltrace.c',
    'native/chunks.c',
    'native/describe.c',
    'native/event.c',
    'native/event_stream.c',
    'native/iterator.c',
    'native/module.c',
    'native/pass.c',
    'native/record.c',
    'native/results.c',
    'native/rows.c',
    'native/signals.c',
    'native/stream.c',
    'native/table_stream.c',
    'native/trace.c',
    'native/values.c',
    'native/warnings.c',
  ),
  name_prefix: '',
  name_suffix: 'abi3.so',
  c_args: '-DPy_LIMITED_API=0x030A0000',
  dependencies: [whole_program, python_headers.partial_dependency(compile_args: true, includes: true).as_system()],
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: package_folder,
  install_tag: 'python-runtime',
)

listing = run_command('find', 'kestrace', '-name', '__pycache__', '-prune', '-o', '-type', 'f', '-print', check: true)
foreach file : listing.stdout().split()
  install_data(file, install_dir: site / import('fs').parent(file), install_tag: 'python-runtime')
endforeach

# Links to the sources and the module, so that this build folder can go on PYTHONPATH.
links = custom_target(
  'python-links',
  output: 'kestrace',
  command: [find_program('link-package'), meson.current_source_dir() / 'kestrace', '@OUTPUT@', module],
  build_by_default: true,
  build_always_stale: true,
)
alias_target('python-package', links)
