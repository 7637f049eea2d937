library_sources += files('vmcore.c')
