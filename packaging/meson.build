# The objects that the installed libraries are made of.
symbol_list = meson.current_source_dir() / 'libkestrace.map'
symbols = []
foreach word : import('fs').read('libkestrace.map').split()
  symbols += word.startswith('kt_') ? [word.strip(';')] : []
endforeach

roots = []
# The compiler's own helpers are shared between objects, so they stay global too.
kept = ['--wildcard', '--keep-global-symbol=__*', '--keep-global-symbol=DW.ref.*']
foreach symbol : symbols
  roots += '-Wl,-u,' + symbol
  kept += '--keep-global-symbol=' + symbol
endforeach

lto = []
if get_option('b_lto')
  lto = compiler.get_id() == 'gcc' ? ['-flto=auto', '-flinker-output=nolto-rel'] : ['-flto']
endif

# One object of machine code, from the files that the public calls reach. So the link-time optimiser runs once for both
# libraries, and a program that links the static one needs no particular compiler.
prelinked = custom_target(
  'prelinked',
  input: internals,
  output: 'prelinked.o',
  command: [compiler.cmd_array(), get_option('c_args'), lto, '-r', '-nostdlib', roots, '@INPUT@', '-o', '@OUTPUT@'],
)

# With its internal names made local, so that they cannot clash with a program's. A cross compiler knows its objcopy.
objcopy = run_command(compiler.cmd_array(), '-print-prog-name=objcopy', check: true).stdout().strip()
sealed = custom_target(
  'sealed',
  input: prelinked,
  output: 'kestrace.o',
  command: [find_program(objcopy), kept, '@INPUT@', '@OUTPUT@'],
)

custom_target(
  'library-page',
  input: ['../examples/count_switches.c', '../include/kestrace/kestrace.h'],
  output: 'libkestrace.3',
  depfile: 'libkestrace.d',
  command: [generate, files('../man/library_page.py'), meson.project_version(), '@INPUT@', '@OUTPUT@', '@DEPFILE@'],
  depend_files: '../man/roff.py',
  install: true,
  install_dir: get_option('mandir') / 'man3',
)
foreach symbol : symbols
  install_symlink(symbol + '.3', pointing_to: 'libkestrace.3', install_dir: get_option('mandir') / 'man3')
endforeach
