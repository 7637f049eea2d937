foreach name : ['api', 'ctf_values', 'ctf_writer', 'kernel', 'results']
  executable('test-' + name, name + '.c', dependencies: public_api)
endforeach
foreach name : ['base', 'engine', 'marker']
  executable('test-' + name, name + '.c', dependencies: internal_api)
endforeach
if kshark.found()
  executable('test-kernelshark', 'kernelshark.c', dependencies: [public_api, kshark])
endif
executable('test-stalls', '../guest/stalls.c', dependencies: threads)
executable(
  'test-wall',
  '../guest/wall.c',
  dependencies: threads,
  c_args: '-fomit-frame-pointer',
  override_options: ['optimization=1', 'b_lto=false'],
)
