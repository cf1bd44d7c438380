python = import('python').find_installation(pure: false)

subdir('binding')

# Whatever is linked in stays apart from the copies that Pillow and torchvision bring.
exports = meson.current_source_dir() / 'binding/exports.map'
link_args = ['-Wl,--version-script=' + exports]
if get_option('static_codecs')
  binding_sources += files('binding/static_stderr.c')
  link_args += '-Wl,--wrap=stderr'
endif

python.extension_module(
  '_core',
  binding_sources,
  include_directories: public_headers,
  link_with: core,
  link_args: link_args,
  link_depends: exports,
  dependencies: libraries,
  limited_api: '3.11',
  subdir: 'minimal_dataset',
  install: true,
)

install_subdir(
  'minimal_dataset',
  install_dir: python.get_install_dir(),
  exclude_directories: ['__pycache__'],
  install_tag: 'python-runtime',
)

if get_option('codec_licences') != ''
  install_subdir(
    get_option('codec_licences'),
    strip_directory: true,
    install_dir: python.get_install_dir() / 'minimal_dataset/licences',
    install_tag: 'python-runtime',
  )
endif
