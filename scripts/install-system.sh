#!/usr/bin/env bash
# Usage: install-system.sh GROUP...   where a group is build, test, lint or aarch64
# Installs the system packages that are missing, with apt. Without apt, it names them.
set -euo pipefail

python=${PYTHON:-python3}
apt=() dnf=() conda=()

# need 'CHECK' APT DNF CONDA
need() {
    eval "$1" >/dev/null 2>&1 || { apt+=("$2"); dnf+=("$3"); conda+=("$4"); }
}

has_python_headers() {
    [ -e "$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h" ]
}

has_sanitizers() {
    echo 'int main(void) { return 0; }' | clang -fsanitize=address -x c - -o /dev/null
}

for group in "$@"; do
    case $group in
    build)
        need 'echo "#include <stdio.h>" | cc -E -' build-essential gcc c-compiler
        need 'command -v pkg-config' pkg-config pkgconf-pkg-config pkg-config
        need '"$python" -c "import ensurepip"' python3-venv python3 python
        need has_python_headers python3-dev python3-devel python
        need 'pkg-config libjpeg' libjpeg-dev libjpeg-turbo-devel libjpeg-turbo
        need 'pkg-config libpng' libpng-dev libpng-devel libpng
        need 'pkg-config zlib' zlib1g-dev zlib-devel zlib
        need 'pkg-config libdeflate' libdeflate-dev libdeflate-devel libdeflate
        need 'pkg-config libwebp' libwebp-dev libwebp-devel libwebp
        need 'pkg-config libzstd' libzstd-dev libzstd-devel zstd
        need 'pkg-config liblz4' liblz4-dev lz4-devel lz4-c
        need 'pkg-config libbrotlidec' libbrotli-dev brotli-devel brotli
        need '"$python" -c "import ctypes; ctypes.CDLL(\"libcurl.so.4\")"' libcurl4 libcurl libcurl
        ;;
    test)
        need 'command -v mdb_load' lmdb-utils lmdb lmdb
        need 'pkg-config libcurl' libcurl4-openssl-dev libcurl-devel libcurl
        ;;
    lint)
        need 'command -v clang' clang clang clang
        need 'command -v clang-format' clang-format clang-tools-extra clang-format
        need 'command -v clang-tidy' clang-tidy clang-tools-extra clang-tools
        need has_sanitizers libclang-rt-dev compiler-rt compiler-rt
        ;;
    aarch64) # Debian's multiarch; other systems lay cross libraries out in their own ways
        need 'command -v aarch64-linux-gnu-gcc' crossbuild-essential-arm64 gcc-aarch64-linux-gnu gcc_linux-aarch64
        need 'command -v qemu-aarch64' qemu-user qemu-user qemu-execve-aarch64
        for library in libjpeg:libjpeg-dev libpng:libpng-dev zlib:zlib1g-dev libwebp:libwebp-dev \
            libdeflate:libdeflate-dev libzstd:libzstd-dev liblz4:liblz4-dev libbrotlidec:libbrotli-dev; do
            [ -e "/usr/lib/aarch64-linux-gnu/pkgconfig/${library%:*}.pc" ] || apt+=("${library#*:}:arm64")
        done
        [ -e /usr/lib/aarch64-linux-gnu/libcurl.so.4 ] || apt+=(libcurl4:arm64)
        ;;
    *)
        echo "unknown group: $group" >&2
        exit 2
        ;;
    esac
done

as_root=()
[ "$(id -u)" = 0 ] || as_root=(sudo)
if [ ${#apt[@]} -gt 0 ]; then
    if ! command -v apt-get >/dev/null || ! command -v "${as_root[0]:-env}" >/dev/null; then
        echo "Some system packages are missing. Install them with one of these, and run this again:"
        echo "  apt-get install ${apt[*]}"
        echo "  dnf install ${dnf[*]}"
        echo "  conda install -c conda-forge ${conda[*]}"
        exit 1
    fi >&2
    echo "Installing ${apt[*]}"
    [[ ${apt[*]} != *:arm64* ]] || "${as_root[@]}" dpkg --add-architecture arm64
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${apt[@]}" >/dev/null
fi

if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    echo "Python 3.11 or later is needed. Install one, and name it: make PYTHON=python3.11" >&2
    exit 1
fi
