tests_folder = '-DTESTS="@0@"'.format(meson.project_source_root() / 'tests')

c_tests = []
subdir('base')
subdir('format')
subdir('storage')
subdir('image')
subdir('field')
subdir('order')
subdir('loader')
subdir('jpeg')
subdir('png')

foreach source : c_tests
  name = import('fs').stem(source)
  program = executable(
    name,
    source,
    include_directories: all_headers,
    link_with: core,
    dependencies: libraries,
  )
  test(name, program, timeout: 300)
endforeach

wrapped = []
foreach function : [
  'aligned_alloc', 'calloc', 'malloc', 'mmap64', 'pthread_create', 'realloc', 'strdup', 'strndup',
]
  wrapped += '-Wl,--wrap=' + function
endforeach
shortages = executable(
  'test_shortages',
  'loader/test_shortages.c',
  c_args: tests_folder,
  include_directories: all_headers,
  link_with: core,
  link_args: wrapped,
  dependencies: libraries,
)
test('test_shortages', shortages, timeout: 300, priority: 1, suite: 'slow')
