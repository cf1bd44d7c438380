#!/usr/bin/env bash
# Usage: collect-licences.sh FOLDER
# Copies there the licence of each codec that a wheel holds, from the system's packages.
set -euo pipefail
folder=$1
mkdir -p "$folder"

for codec in libjpeg libpng zlib libdeflate libwebp libzstd liblz4 libbrotlidec; do
    library=$(pkg-config --libs-only-l $codec | sed -E 's/^-l([^ ]+).*/lib\1.so/')
    file=$(realpath "$(cc -print-file-name="$library")")
    if command -v dpkg >/dev/null; then
        # It may have been installed under /lib, which is a link to /usr/lib.
        package=$(dpkg -S "$file" 2>/dev/null || dpkg -S "${file#/usr}")
        texts=("/usr/share/doc/${package%%:*}/copyright")
    else
        mapfile -t texts < <(rpm -qf --licensefiles "$file")
    fi
    cat "${texts[@]:?no licence was found for $codec}" >"$folder/$codec.txt"
done

# The Independent JPEG Group's licence asks for this sentence.
echo "This software is based in part on the work of the Independent JPEG Group." >"$folder/NOTICE.txt"
