# The command's man pages and its completions are made from what it prints for --help.
generate = [find_program('python3'), '-B']

# A sanitizer's runtime does not start under every kernel's address randomisation.
if get_option('b_sanitize') != 'none'
  subdir_done()
endif
describer = tool
if meson.is_cross_build()
  describer = find_program('kestrace', native: true, version: meson.project_version(), required: false)
  if not describer.found()
    message('The command gets man pages and completions only if this version of it is on the PATH.')
    subdir_done()
  endif
endif

pages = ['kestrace.1']
foreach name : [
  'record', 'log', 'stream', 'extract', 'list', 'report', 'info', 'formats', 'index', 'view', 'convert', 'pages',
  'triage', 'explain', 'spans', 'waits', 'locks', 'io',
  'latency', 'top', 'irq', 'syscalls', 'funcs', 'hist', 'diff', 'sql', 'gen-parser',
]
  pages += 'kestrace-@0@.1'.format(name)
endforeach

# A wheel's data goes to the top of its environment.
share = is_wheel ? get_option('datadir') / 'share' : get_option('datadir')
custom_target(
  'command-pages',
  output: pages,
  command: [generate, files('command_pages.py'), describer, '@OUTPUT@'],
  depend_files: ['help_text.py', 'roff.py'],
  install: true,
  install_dir: (is_wheel ? share / 'man' : get_option('mandir')) / 'man1',
)
custom_target(
  'completions',
  output: ['kestrace.bash', '_kestrace', 'kestrace.fish'],
  command: [generate, files('completions.py'), describer, '@OUTPUT@'],
  depend_files: ['help_text.py', 'completion.bash'],
  install: true,
  install_dir: [share / 'bash-completion/completions', share / 'zsh/site-functions', share / 'fish/vendor_completions.d'],
)
