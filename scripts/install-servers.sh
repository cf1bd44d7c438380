#!/bin/sh
# Gets the real servers that the tests of remote storage run against, nginx, MinIO and OpenSSH, into
# build/servers/bin. Nothing outside build/ is changed. Tests skip a server that is missing, unless
# MD_REQUIRE_SERVERS=1, which makes this script and those tests fail.
set -u
build="$(cd "$(dirname "$0")/.." && pwd)/build"
bin="$build/servers/bin"
log="$build/servers/install.log"
mkdir -p "$bin" && : >"$log" || exit 1
PATH="$bin:$PATH:/usr/sbin"

has() { command -v "$1" >/dev/null; }

# from_conda PROGRAM PACKAGE
from_conda() {
    prefix="$build/servers/$2"
    for tool in micromamba mamba conda; do
        has $tool || continue
        $tool create -q -y -p "$prefix" --override-channels -c conda-forge "$2" || continue
        for folder in bin sbin; do
            [ -x "$prefix/$folder/$1" ] && ln -sf "$prefix/$folder/$1" "$bin/$1" && return
        done
    done
    return 1
}

# Unpacking the package needs no root, and starts no service.
nginx_from_apt() {
    has apt-get && has dpkg-deb || return 1
    folder="$build/servers/nginx-deb"
    mkdir -p "$folder" &&
        (cd "$folder" && apt-get download -q nginx && dpkg-deb -x nginx_*.deb .) &&
        "$folder/usr/sbin/nginx" -v && ln -sf "$folder/usr/sbin/nginx" "$bin/nginx"
}

{
    has nginx || nginx_from_apt || from_conda nginx nginx
    has minio || from_conda minio minio-server
    has sshd || from_conda sshd openssh
} >>"$log" 2>&1

missing=0
skipped() {
    has "$1" && return
    echo "Skipping the tests that need $1: $2 (see $log)." >&2
    missing=1
}
skipped nginx "install your system's nginx package"
skipped minio "it comes from conda-forge, through micromamba, mamba or conda"
skipped sshd "install your system's OpenSSH server"
skipped openssl "install your system's openssl package"
[ "${MD_REQUIRE_SERVERS:-0}" != 1 ] || exit $missing
