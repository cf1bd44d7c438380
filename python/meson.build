python = import('python').find_installation(pure: false)

subdir('binding')
python.extension_module(
  '_core',
  binding_sources,
  include_directories: public_headers,
  link_with: core,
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
