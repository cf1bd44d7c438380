project(
  'minimal-dataset',
  'c',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>=1.3',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=release'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DMD_VERSION="@0@"'.format(meson.project_version()),
  # Fused multiply-adds would make results depend on the CPU.
  '-ffp-contract=off',
  # Changes no result, and lets GCC vectorise loops that compare floats.
  '-fno-trapping-math',
  cc.get_supported_arguments('-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla'),
  language: 'c',
)

libraries = [dependency('threads'), cc.find_library('m')]

# pkg-config name: the package for apt, dnf and conda
foreach name, packages : {
  'libjpeg': ['libjpeg-dev', 'libjpeg-turbo-devel', 'libjpeg-turbo'],
  'libdeflate': ['libdeflate-dev', 'libdeflate-devel', 'libdeflate'],
  'libpng': ['libpng-dev', 'libpng-devel', 'libpng'],
  'zlib': ['zlib1g-dev', 'zlib-devel', 'zlib'],
}
  found = dependency(name, required: false, static: get_option('static_codecs'))
  if not found.found()
    error(
      '@0@ is missing. Install pkg-config and @1@ (apt), @2@ (dnf) or @3@ (conda).'.format(
        name, packages[0], packages[1], packages[2],
      ),
    )
  endif
  libraries += found
endforeach

foreach option, name : {
  'webp': 'libwebp',
  'zstd': 'libzstd',
  'lz4': 'liblz4',
  'brotli': 'libbrotlidec',
}
  found = dependency(name, required: get_option(option), static: get_option('static_codecs'))
  libraries += found
  add_project_arguments(
    '-DMD_HAVE_@0@=@1@'.format(option.to_upper(), found.found().to_int()),
    language: 'c',
  )
endforeach

public_headers = include_directories('include')
all_headers = include_directories('include', 'src')

sources = []
subdir('src/base')
subdir('src/storage')
subdir('src/format')
subdir('src/image')
subdir('src/field')
subdir('src/order')
subdir('src/loader')

# Linked into the Python extension, the library exports nothing of its own.
core = static_library(
  'md_core',
  sources,
  c_args: get_option('python') ? ['-DMD_API='] : [],
  include_directories: all_headers,
  dependencies: libraries,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

if get_option('python')
  subdir('python')
else
  shared = shared_library(
    'minimal_dataset',
    link_whole: core,
    dependencies: libraries,
    version: meson.project_version(),
    install: true,
  )
  install_headers('include/minimal_dataset.h')
  import('pkgconfig').generate(shared, description: 'Files into batches of tensors')
  executable(
    'mean_colour',
    'examples/mean_colour.c',
    include_directories: public_headers,
    link_with: shared,
  )
  subdir('tests/c')
  subdir('tests/fuzz')
  subdir('benchmarks')
endif
