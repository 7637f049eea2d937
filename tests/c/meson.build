executable('test-api', 'api.c', dependencies: public_api)
executable('test-base', 'base.c', dependencies: internal_api)
executable('test-engine', 'engine.c', dependencies: internal_api)
if kshark.found()
  executable('test-kernelshark', 'kernelshark.c', dependencies: [public_api, kshark])
endif
