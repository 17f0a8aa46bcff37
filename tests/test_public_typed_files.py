"""Each public Parquet, Avro and ORC file loads with the values that another reader gives, or is refused with reason."""

from pathlib import Path

import fastavro
import pyarrow as pa
import pytest
from pyarrow import orc, parquet
from support.command import BAD_INPUT, ROOT
from support.typed_values import same

PUBLIC = ROOT.parent / "shared/public"
FILES = sorted(
    str(path.relative_to(PUBLIC)) for path in PUBLIC.rglob("*") if path.suffix in (".parquet", ".avro", ".orc")
)

REFUSED = {}


def read_with_peer(path):
    if path.suffix == ".avro":
        with path.open("rb") as file:
            return list(fastavro.reader(file))
    return orc.read_table(path) if path.suffix == ".orc" else parquet.read_table(path)


@pytest.mark.parametrize("name", FILES or ["absent"])
def test_a_public_file_loads_unchanged(bqhaul, shared, name):
    path = shared / "public" / name
    bqhaul("load", path, "d.t")
    source = read_with_peer(path)
    if len(source) > 5000 and not any(pa.types.is_nested(kind) for kind in source.schema.types):
        bqhaul("read", "d.t", "--to", "out.arrow")
        loaded = pa.ipc.open_file(bqhaul.folder / "out.arrow").read_all()
        assert source.rename_columns(loaded.column_names).cast(loaded.schema).equals(loaded)
        return
    rows, loaded = source if isinstance(source, list) else source.to_pylist(), bqhaul.rows("d.t")
    assert len(rows) == len(loaded)
    assert [pair for pair in zip(rows, loaded, strict=True) if not same(*pair)][:1] == []
