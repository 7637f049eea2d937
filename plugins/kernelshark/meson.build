# KernelShark's headers are not ours to be warned about.
kshark = dependency('libkshark', required: false, include_type: 'system')
if kshark.found()
  kshark_plugin = shared_module(
    'input-kestrace',
    files('load.c', 'plugin.c', 'queries.c'),
    name_prefix: '',
    dependencies: [public_api, kshark],
    gnu_symbol_visibility: 'hidden',
    install: true,
    install_dir: get_option('libdir') / 'kernelshark' / 'plugins',
  )
endif
