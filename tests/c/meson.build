executable('test-api', 'api.c', dependencies: public_api)
foreach path : run_command('sh', '-c', 'cd "$MESON_SOURCE_ROOT/tests/c" && ls *.c | grep -vx -e api.c -e kernelshark.c', check: true).stdout().split()
  executable('test-' + fs.stem(path), path, dependencies: internal_api)
endforeach
if kshark.found()
  executable('test-kernelshark', 'kernelshark.c', dependencies: [public_api, kshark])
endif
