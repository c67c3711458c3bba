import gzip
import struct
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tyndall import ResultWarning, UserError
from tyndall.workflows import sp2
from tyndall.workflows.sp2.io import sp2b

START = pd.Timestamp("2019-12-16 12:00")


def packed(counts, second, spares=0):
    """One record, written field by field from the format's description."""
    clock = (START - pd.Timestamp("1904-01-01")).total_seconds() + second
    trailer = struct.pack(">H7f2dI", 16, 43_200 + second, 0, 0, clock // 1e4, clock % 1e4, 1, 1, 1, 0, spares)
    header = struct.pack(">2I", *counts.shape)
    samples = counts.astype(counts.dtype.newbyteorder(">")).tobytes()
    return header + samples + trailer + b"\1" * 4 * spares


def random_counts(shape, dtype="i2"):
    return np.random.default_rng(0).integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)


@pytest.mark.parametrize(
    ("shape", "dtype", "spares"),
    [
        ((9, 180, 4), "i2", 0),
        ((9, 300, 4), "i2", 3),
        ((1, 100, 8), "i2", 0),
        ((1, 512, 2), "i4", 0),
        ((5, 64, 1), "i2", 1),
    ],
)
def test_any_layout_reads_bit_for_bit(tmp_path, shape, dtype, spares):
    counts = random_counts(shape, dtype)
    (tmp_path / "a.sp2b").write_bytes(b"".join(packed(each, i, spares * (i % 2)) for i, each in enumerate(counts)))
    found = sp2.read_sp2b(tmp_path / "a.sp2b")
    assert found["counts"].dims == ("particle", "sample", "channel")
    assert found.lost_records == 0
    np.testing.assert_array_equal(found["counts"], counts)
    np.testing.assert_array_equal(found["time"], START + pd.to_timedelta(np.arange(len(counts)), "s"))


def test_the_real_files(mosaic, xr_folder):
    found = sp2.read_sp2b(mosaic)
    content = mosaic.read_bytes()
    assert found["counts"].shape == (5877, 100, 8)
    assert found["counts"][-1].values.ravel().tolist() == list(struct.unpack(">800h", content[-1650:-50]))
    assert (np.diff(found["time"]).astype(int) > 0).all()
    assert [str(time)[:19] for time in found["time"].values[[0, -1]]] == ["2019-12-16T12:42:50", "2019-12-16T13:06:17"]
    packed_xr = next(xr_folder.glob("*sp2b*.zip"))
    with zipfile.ZipFile(packed_xr) as archive:
        first = struct.unpack(">8192i", archive.read(archive.namelist()[0])[8:32776])
    found = sp2.read_sp2b(packed_xr)
    assert found["counts"].shape == (457, 4096, 2)
    assert tuple(found["counts"][0].values.ravel()) == first
    assert str(found["time"].values[0]).startswith("2019-05-08T17:22:18")


COUNTS = random_counts((40, 20, 4))
WHOLE = b"".join(packed(each, 5 * i) for i, each in enumerate(COUNTS))
LENGTH = len(WHOLE) // 40


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("damage") / "a.sp2b"


def read_perhaps_damaged(path):
    """Damage may go unseen. If records are lost there must be one warning, and else none."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ResultWarning)
        found = sp2.read_sp2b(path)
    losses = [warning for warning in caught if "cut off or damaged" in str(warning.message)]
    assert len(losses) == min(found.lost_records, 1)
    return found


@given(
    st.integers(0, len(WHOLE) - 1),
    st.integers(0, 2 * LENGTH),
    st.binary(max_size=LENGTH),
    st.sampled_from([5000, 2**20]),
)
def test_damage_costs_only_its_records_and_never_gives_a_wrong_date(scratch, place, removed, added, piece):
    scratch.write_bytes(WHOLE[:place] + added + WHOLE[place + removed :])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sp2b, "SEGMENT_BYTES", piece)
        found = read_perhaps_damaged(scratch)
    seconds = (found["time"].values - START.to_datetime64()) / np.timedelta64(1, "s")
    which = np.round(seconds / 5).astype(int)
    assert abs(seconds - 5 * which).max() < 2.5
    assert (np.diff(which) > 0).all()
    untouched = [i for i in range(40) if (i + 1) * LENGTH <= place or i * LENGTH >= place + removed]
    assert set(untouched) <= set(which) <= set(range(40))
    np.testing.assert_array_equal(found["counts"][np.isin(which, untouched)], COUNTS[untouched])
    if len(which) < 40 and (len(added) - removed) % LENGTH:
        assert found.lost_records > 0


@pytest.mark.parametrize("record", [0, 17, 39])
def test_a_flipped_bit_in_the_clock_drops_the_record(scratch, record):
    for bit in range(48):
        content = bytearray(WHOLE)
        content[(record + 1) * LENGTH - 36 + bit // 8] ^= 128 >> bit % 8
        scratch.write_bytes(content)
        seconds = (read_perhaps_damaged(scratch)["time"].values - START.to_datetime64()) / np.timedelta64(1, "s")
        assert len(seconds) >= 39
        assert seconds.min() > -15
        assert seconds.max() < 210


def test_records_far_apart_are_kept_when_the_second_clock_stands_still(scratch):
    content = np.frombuffer(WHOLE, np.uint8).reshape(40, -1).copy()
    content[:, -48:-44] = 0
    scratch.write_bytes(content.tobytes())
    assert sp2.read_sp2b(scratch).sizes["particle"] == 40


def test_a_cut_off_file_counts_its_loss(tmp_path, mosaic):
    content = mosaic.read_bytes()[: 1658 * 200]
    (tmp_path / "cut.sp2b").write_bytes(content[:5000] + content[5100:-7])
    with pytest.warns(ResultWarning, match="198 records are good, and 2 are lost"):
        sp2.read_sp2b(tmp_path / "cut.sp2b")
    (tmp_path / "cut.sp2b.gz").write_bytes(gzip.compress(content)[:-9000])
    with pytest.warns(ResultWarning, match="cut off or damaged"):
        found = sp2.read_sp2b(tmp_path / "cut.sp2b.gz")
    assert 150 < found.sizes["particle"] < 200
    assert found.lost_records >= 1


@pytest.mark.parametrize(
    "content", [b"", b"time,height\n" * 500, bytes(10**6), WHOLE[:8] * 10**5, WHOLE[: LENGTH - 1]], ids=len
)
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "a.sp2b").write_bytes(content)
    with pytest.raises(UserError, match=r"a\.sp2b (is empty|has no whole)"):
        sp2.read_sp2b(tmp_path / "a.sp2b")


def test_the_ini_is_the_last_one_written_before_the_file(tmp_path):
    (tmp_path / "20191216x002.sp2b").write_bytes(WHOLE)
    for stamp, rate in (("20191215090000", 1), ("20191216113000", 2), ("20191216150000", 3)):
        (tmp_path / f"{stamp}.ini").write_text(f"[SPAT]\nSamples/Sec=7\n[Acquisition]\nSamples/Sec={rate}000000\n")
    assert sp2.read_sp2b(tmp_path / "20191216x002.sp2b").sample_rate_hz == 2e6
    with pytest.raises(UserError, match="--ini"):
        sp2.read_sp2b((tmp_path / "20191216x002.sp2b").rename(tmp_path / "renamed.sp2b"))


def test_housekeeping_is_read_by_name(mosaic, xr_folder):
    table = sp2.read_hk(next(mosaic.parent.glob("excerpt*")))
    assert table["2019-12-16 12:42:52":"2019-12-16 13:06:18"]["particles"].sum() == pytest.approx(5875, abs=6)
    assert table.iloc[0][["flow_cm3_per_min", "pressure_hpa"]].tolist() == [121.119, 1002.043]
    table = sp2.read_hk(next(xr_folder.glob("*hk*.zip")))
    assert len(table) == 20_650
    assert table["flow_cm3_per_min"].median() == pytest.approx(33, abs=1)
