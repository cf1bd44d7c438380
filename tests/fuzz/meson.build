# name: its source, and the functions that it replaces
targets = {
  'annotations': ['fuzz_annotations.c'],
  'image': ['fuzz_image.c'],
  'jpeg': ['fuzz_jpeg.c'],
  'objects': ['fuzz_objects.c'],
  'png': ['fuzz_png.c'],
  'server': ['fuzz_server.c', 'md_exchange', 'md_stop_sleep_until'],
  'stored': ['fuzz_stored.c'],
  'value': ['fuzz_value.c'],
}
foreach format : ['arrow', 'lmdb', 'msgpack', 'parquet', 'tar', 'zip']
  targets += {format: ['fuzz_container.c']}
endforeach

foreach name, parts : targets
  wrapped = ['-Wl,--wrap=md_thread_start']
  foreach part : parts
    wrapped += part.endswith('.c') ? [] : ['-Wl,--wrap=' + part]
  endforeach
  target = declare_dependency(
    sources: [parts[0], 'one_thread.c'],
    compile_args: ['-DFORMAT="@0@"'.format(name), tests_folder],
    include_directories: all_headers,
    link_with: core,
    link_args: wrapped,
    dependencies: libraries,
  )
  executable(
    'fuzz_' + name,
    dependencies: target,
    link_args: '-fsanitize=fuzzer',
    build_by_default: false,
  )
  failed = meson.current_source_dir() / 'failed' / name
  if import('fs').is_dir(failed)
    test('replay_' + name, executable('replay_' + name, 'replay.c', dependencies: target), args: failed)
  endif
endforeach
