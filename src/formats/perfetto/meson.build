library_sources += files('perfetto.c')
