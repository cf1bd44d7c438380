sources += files(
  'baseline.c',
  'dispatch.c',
  'huffman.c',
  'huffman_tables.c',
  'lanes.c',
  'mcu_rows.c',
  'plain.c',
  'reconstruct.c',
  'scan.c',
  'unstuff.c',
)
if host_machine.cpu_family() == 'x86_64'
  sources += files('avx2.c', 'avx512.c')
endif
