import pyarrow as pa
import pyarrow.parquet as pq

import minimal_dataset as md
from support.loading import column

BLOCKS, ROWS, ROW_BYTES = 163, 32, 1 << 17


def test_each_of_8_ranks_fetches_about_its_eighth(scratch_server):
    """The server counts everything: the open, the epoch, and the start on the next one."""
    path = scratch_server.folder / "data.parquet"
    blobs = pa.chunked_array([pa.array([bytes(ROW_BYTES)] * ROWS)] * BLOCKS)
    table = pa.table({"id": range(BLOCKS * ROWS), "blob": blobs})
    plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    pq.write_table(table, path, row_group_size=ROWS, **plain)
    seen = []
    for rank in range(8):
        before = scratch_server.totals["bytes"]
        dataset = md.open(f"{scratch_server.url}/data.parquet")
        loader = md.DataLoader(dataset, 16, shuffle=True, seed=0, rank=rank, world_size=8)
        assert f"{BLOCKS} shuffled blocks" in loader.explain()
        seen += column(loader, 0)
        loader.close()
        assert scratch_server.totals["bytes"] - before <= 1.2 * path.stat().st_size / 8
    assert sorted(seen) == list(range(BLOCKS * ROWS))
    path.unlink()
