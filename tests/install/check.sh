#!/usr/bin/env bash
# Installs the project in each documented way, outside the checkout, and uses it.
# `make test-install` runs it. PYTHON must have Pillow and torchvision.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export AWS_EC2_METADATA_DISABLED=true XDG_CACHE_HOME=$work/cache PIP_DISABLE_PIP_VERSION_CHECK=1
packed=$root/tests/python/store/packed/0.1.0/parquet
wheel=$(echo "$root"/dist/*-abi3-manylinux*.whl)

step() { echo "== $*"; }
fail() { echo "FAILED: $*" >&2; exit 1; }

step "The wheel holds the codecs and their licences, and exports its entry point alone"
"$PYTHON" -m zipfile -e "$wheel" unpacked
core=$(find unpacked -name '*.so*')
[ "$(nm -D --defined-only --format=just-symbols "$core")" = PyInit__core ] || fail "other exports"
if readelf -d "$core" | grep NEEDED | grep -vE '\[(libc|libm|libdl|libpthread|ld-linux).*\]'; then
    fail "it needs other libraries"
fi
for codec in libjpeg libpng zlib libdeflate libwebp libzstd liblz4 libbrotlidec; do
    grep -qi copyright "unpacked/minimal_dataset/licences/$codec.txt"
done

for order in "minimal_dataset PIL.Image torchvision.io" "torchvision.io PIL.Image minimal_dataset"; do
    step "Imported in the order $order"
    PYTHONPATH=$work/unpacked "$PYTHON" "$root/tests/install/beside_pillow.py" $order
done

"$PYTHON" -m venv bare
bare/bin/pip install -q --no-compile torch
if bare/bin/python -c 'import numpy' 2>/dev/null; then fail "torch came with NumPy"; fi

# The demo reads a folder, packs it, and trains from Parquet locally and over HTTP.
install_and_train() {
    step "With torch alone: pip install $*"
    bare/bin/pip uninstall -q -y minimal-dataset 2>/dev/null
    PATH=$work/bare/bin:/usr/bin:/bin pip install -q --no-cache-dir "$@"
    bare/bin/python "$root/examples/demo.py" --page demo.html | grep -E 'training images|http'
    bare/bin/minimal-dataset check "$packed" 2>errors | grep Samples
    if [ -s errors ]; then fail "the command line printed $(cat errors)"; fi
    bare/bin/minimal-dataset run -c "import minimal_dataset as md, torch
list(torch.utils.data.DataLoader(md.open('$packed')))" 2>&1 | grep 'In C: *read, decode'
}
install_and_train "$wheel"
install_and_train "git+file://$root"

# only_libraries NAME...: a folder in which pkg-config finds nothing else
only_libraries() {
    local folder
    folder=$(mktemp -d -p "$work")
    for name in "$@"; do cp "$(pkg-config --variable=pcfiledir "$name")/$name.pc" "$folder"; done
    echo "$folder"
}
PKG_CONFIG_LIBDIR=$(only_libraries libjpeg libpng zlib libdeflate) install_and_train "$root"/dist/*.tar.gz
step "That build has no optional codec, and says what to install"
"$PYTHON" -c 'import PIL.Image, pyarrow as pa, pyarrow.parquet as pq
PIL.Image.new("RGB", (4, 4)).save("a.webp")
pq.write_table(pa.table({"n": [1]}), "a.parquet", compression="zstd")'
(bare/bin/minimal-dataset verify a.webp 2>&1 || true) | grep -i libwebp
(bare/bin/minimal-dataset verify a.parquet --fields n 2>&1 || true) | grep -i libzstd

step "Without a required codec, the build names its packages"
(PKG_CONFIG_LIBDIR=$(only_libraries libpng zlib) meson setup lacking "$root" || true) |
    grep 'libjpeg-dev (apt), libjpeg-turbo-devel (dnf) or libjpeg-turbo (conda)'

step "A C program builds against the installed library"
meson setup c "$root" --prefix "$work/prefix" --libdir lib >/dev/null
meson install -C c --quiet >/dev/null
cc "$root/examples/mean_colour.c" -o mean_colour \
    $(PKG_CONFIG_PATH=prefix/lib/pkgconfig pkg-config --cflags --libs minimal_dataset)
LD_LIBRARY_PATH=prefix/lib ./mean_colour "$packed" | grep 101

step "The oldest torch that pyproject.toml allows"
oldest=$(sed -n 's/^dependencies = \["torch>=\(.*\)"\]/\1/p' "$root/pyproject.toml")
bare/bin/pip install -q --no-compile "torch==$oldest"
install_and_train "$wheel"
bare/bin/pip install -q --no-compile "torch==$oldest" torchvision "numpy<2" "pyarrow<21" pytest timm psutil
bare/bin/python -m pytest -q -p no:cacheprovider "$root"/tests/python/{unchanged/test_install,loader/test_workers,loader/test_resume}.py
