"""Tables of every type, and comparing what we read with what pyarrow does."""

import decimal
import random

import pyarrow as pa
import torch

import minimal_dataset as md


def listed(value):
    """With lists for tensors, and the numbers that we give for decimals."""
    if isinstance(value, torch.Tensor):
        return value.tolist()
    if isinstance(value, decimal.Decimal):
        return float(value) if value.as_tuple().exponent else int(value)
    if isinstance(value, dict):
        return {key: listed(item) for key, item in value.items()}
    return type(value)(map(listed, value)) if isinstance(value, list | tuple) else value


def column_of(source, name, **options):
    """Through a loader, which reads blocks, and then one by one."""
    dataset = md.open(source, fields=[name], decode=False, **options)
    loader = md.DataLoader(dataset, 64, collate_fn=list, num_workers=0)
    values = [listed(value) for batch in loader for (value,) in batch]
    rows = range(0, len(values), 1 + len(values) // 40)
    assert [repr(listed(dataset[row][0])) for row in rows] == [repr(values[row]) for row in rows]
    return values


def members(name, kind, values):
    """A column, and each member of the structs in it, through any lists."""
    yield name, values

    def take(value, key):
        if isinstance(value, list):
            return [take(item, key) for item in value]
        return value and value[key]

    while hasattr(kind, "value_type") and not pa.types.is_dictionary(kind):
        kind = kind.value_type
    for field in kind if pa.types.is_struct(kind) else ():
        yield from members(f"{name}.{field.name}", field.type, take(values, field.name))


def check_columns(source, table):
    for field in table.schema:
        column = table[field.name]
        if pa.types.is_timestamp(field.type):
            column = column.cast(pa.int64())
        for name, values in members(field.name, field.type, column.to_pylist()):
            assert repr(column_of(source, name)) == repr(listed(values)), name


def nested_table(rows=60, seed=0, count=10):
    """Random trees of types, with nulls and empty lists at every depth."""
    draw = random.Random(seed)
    leaves = {
        pa.bool_(): lambda: draw.random() < 0.5,
        pa.int16(): lambda: draw.randint(-300, 300),
        pa.int64(): lambda: draw.randint(-(2**63), 2**63 - 1),
        pa.float32(): lambda: draw.randint(-99, 99) / 8,
        pa.float64(): draw.random,
        pa.string(): lambda: "naïve" * draw.randrange(5),
        pa.binary(): lambda: draw.randbytes(draw.randrange(20)),
        pa.decimal128(9, 2): lambda: decimal.Decimal(draw.randint(-(10**8), 10**8)).scaleb(-2),
    }

    def kind(depth):
        choice = draw.randrange(6) if depth else None
        if choice in (0, 1, 2):
            return pa.list_(kind(depth - 1))
        if choice in (3, 4):
            return pa.struct({name: kind(depth - 1) for name in "abc"[: draw.randint(1, 3)]})
        return pa.map_(pa.string(), kind(depth - 1)) if choice else draw.choice(list(leaves))

    def value(of):
        if draw.random() < 0.08:
            return None
        if pa.types.is_map(of):
            return [(f"k{i}", value(of.item_type)) for i in range(draw.randrange(3))]
        if pa.types.is_list(of):
            return [value(of.value_type) for _ in range(draw.randrange(4))]
        return (
            {each.name: value(each.type) for each in of} if pa.types.is_struct(of) else leaves[of]()
        )

    kinds = [kind(1 + number % 3) for number in range(count)]
    return pa.table(
        {f"c{i}": pa.array([value(of) for _ in range(rows)], of) for i, of in enumerate(kinds)}
    )
