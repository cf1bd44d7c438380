c_tests = []
subdir('base')
subdir('format')
subdir('storage')
subdir('image')
subdir('loader')
subdir('jpeg')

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
