sources += files(
  'band.c',
  'baseline.c',
  'codebook.c',
  'huffman.c',
  'lanes.c',
  'painter.c',
  'plain.c',
  'route.c',
  'scan.c',
  'unstuff.c',
)
if host_machine.cpu_family() == 'x86_64'
  sources += files('avx2.c', 'avx512.c')
endif
