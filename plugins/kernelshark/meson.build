# KernelShark's headers are not ours to be warned about.
kshark = dependency('libkshark', required: false, include_type: 'system')
if not kshark.found()
  subdir_done()
endif

plugin_folder = get_option('prefix') / get_option('libdir') / 'kernelshark/plugins'
is_system_wide = get_option('prefix') in ['/usr', '/usr/local']
shared_module(
  'input-kestrace',
  files('load.c', 'plugin.c', 'queries.c'),
  name_prefix: '',
  dependencies: [public_api, kshark],
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: plugin_folder,
  install_rpath: is_system_wide ? '' : '$ORIGIN/../..',
)

# `kernelshark -p kestrace` looks for this name, and only in KernelShark's own folder.
if is_system_wide
  searched = kshark.get_variable(pkgconfig: 'libdir') / 'kernelshark/plugins'
  install_symlink(
    'plugin-kestrace.so',
    pointing_to: searched == plugin_folder ? 'input-kestrace.so' : plugin_folder / 'input-kestrace.so',
    install_dir: searched,
  )
endif
