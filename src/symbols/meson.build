library_sources += files('binary.c', 'demangle.c', 'elf_file.c', 'mappings.c', 'registers.c', 'rust_v0.c', 'unwind.c')
