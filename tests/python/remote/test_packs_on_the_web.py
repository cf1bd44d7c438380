import pytest

import minimal_dataset as md
from support.archives import picture, samples
from support.stores import every_format

NAMES = ["a b", "50%", "é#?+&"]


@every_format
@pytest.mark.parametrize("slash", ["", "/"])
def test_a_pack_opens_from_its_folders_url(tmp_path, scratch_server, format, slash):
    local = tmp_path / "served/v1.0"
    with md.Writer(local, format, classes=NAMES, shard_size=100) as writer:
        for shade, name in enumerate(NAMES):
            writer.write({"__key__": name, "image": picture(shade), "label": name})
    url, fields = f"{scratch_server.url}/v1.0{slash}", ("__key__", "image", "label")
    assert samples(url, *fields) == samples(local, *fields)
    assert md.open(url).classes == NAMES
    md.pack(url, tmp_path / "copy")
    assert samples(tmp_path / "copy", *fields) == samples(local, *fields)
