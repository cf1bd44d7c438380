foreach name, source : {'apply_recipe': 'apply.c', 'decode_benchmark': 'decode.c'}
  executable(
    name,
    source,
    include_directories: all_headers,
    link_with: core,
    dependencies: libraries,
    build_by_default: false,
  )
endforeach
