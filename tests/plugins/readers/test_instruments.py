"""Small files built from each format's description; the real ones are in tests/conformance."""

import io
import struct
import sys

import numpy as np
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st

import calibrant as cb


def jcamp(table, title="a", form="(X++(Y..Y))", extra=""):
    head = f"##TITLE={title}\n##JCAMP-DX=4.24\n##XUNITS=1/CM\n##YFACTOR=0.5\n"
    head += "##FIRSTX=1000\n##LASTX=1009\n##NPOINTS=10"
    return f"{head}\n{extra}##XYDATA={form}\n{table}\n##END=\n"


def spc(flags=4, exponent=-128, values=None):
    values = np.arange(8, dtype="<f4").reshape(2, 4) if values is None else values
    header = struct.pack("<BBBbIddIB", flags, 0x4B, 0, exponent, 4, 1100, 1106, len(values), 3).ljust(
        512, b"\0"
    )
    return header + b"".join(struct.pack("<xb30x", exponent) + row.tobytes() for row in values)


def asd():
    header = bytearray(b"as7".ljust(484, b"\0"))
    struct.pack_into("<ffB4xH", header, 191, 350, 1, 2, 3)
    return (
        bytes(header)
        + struct.pack("<3d", 1, 2, 3)
        + struct.pack("<HddH2s3d", 0xFFFF, 0, 0, 2, b"ok", 4, 4, 4)
    )


def foss():
    header = bytearray(896)
    struct.pack_into("<5H", header, 0, 2, 2, 1, 3, 1)
    struct.pack_into("<2H38xHf24xf", header, 160, 1, 3, 1, 400, 2)
    header[384:387] = b"Fat"
    samples = [(b"a", 0, 12.3), (b"gone", 1, 5), (b"b", 0, 0)]
    return bytes(header) + b"".join(
        struct.pack("<15sB240x3f116xf124x", name, gone, 1, 2, 3, fat) for name, gone, fat in samples
    )


@pytest.mark.parametrize(
    "table",
    [
        "1000 1 2 3 3 2\n1005 1 0 -1 -2 -3 $$ plain",
        "1000,1E0,0.2e+01,30E-1,3,2,1,0,-1,-2,-3",
        "1000+1+2+3+3+2+1+0-1-2-3",
        "1000ABCCBA@abc",
        "1000AJJ%jj\n1005Ajjjj\n1009c",
        "1000AJT%jX",
    ],
)
def test_every_jcamp_form_gives_the_same_values(read, table):
    spectra = read(jcamp(table), "s.jdx")
    assert (2 * spectra.data.values).tolist() == [[1, 2, 3, 3, 2, 1, 0, -1, -2, -3]]
    assert (spectra.axis.values.tolist(), spectra.axis.unit) == (list(range(1000, 1010)), "cm-1")


def test_jcamp_blocks_bring_their_concentrations(read):
    blocks = [
        jcamp("1000AJT%jX", name, extra=f"##CONCENTRATIONS=(NCU)\n(<fat>,{fat},<%>)\n")
        for name, fat in [("a", 2.5), ("b", "?")]
    ]
    spectra = read("".join(blocks), "s.dx")
    assert spectra.samples.tolist() == ["a", "b"]
    assert np.array_equal(spectra.properties["fat"], [2.5, np.nan], equal_nan=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (jcamp("1000AJJ%jj\n1005Bjjjj"), "line 10 fails its check"),
        (jcamp("1000 1 2 3"), "holds 3 points, but ##NPOINTS is 10"),
        (jcamp("1000As99999999999"), "more often than there are points"),
        (jcamp("1000AJT%jX").replace("NPOINTS=10", "NPOINTS=9e11"), "limit"),
        (jcamp("1000AJT%jX") + jcamp("1000AJT%jX")[:-8], "cut short"),
        ("##BLOCKS=2\n" + jcamp("1000AJT%jX"), "cut short"),
    ],
)
def test_jcamp_faults(read, text, message):
    with pytest.raises(cb.CalibrantError, match=message):
        read(text, "s.jdx")


def test_spc_stores_floats_or_fractions(read):
    assert read(spc(), "s.spc").data.values.tolist() == [[0, 1, 2, 3], [4, 5, 6, 7]]
    assert read(spc(0, 30, np.array([[1, -2, 4, 8]], "<i4")), "s.spc").data.values.tolist() == [
        [0.25, -0.5, 1, 2]
    ]
    assert read(spc(1, 15, np.array([[1, -2, 4, 8]], "<i2")), "s.spc").data.values.tolist() == [
        [0.5, -1, 2, 4]
    ]
    with pytest.raises(cb.CalibrantError, match="promises 8,000,000,000 values"):
        read(spc()[:4] + struct.pack("<I", 4 * 10**9) + spc()[8:], "s.spc")


def test_asd_divides_by_its_white_reference(read):
    assert read(asd(), "s.001").data.values.tolist() == [[0.25, 0.5, 0.75]]


def test_foss_skips_deleted_samples_and_takes_zero_for_missing(read):
    spectra = read(foss(), "s.cal")
    assert (spectra.samples.tolist(), spectra.axis.values.tolist()) == (["a", "b"], [400, 402, 404])
    assert np.array_equal(spectra.properties["Fat"], [12.3, np.nan], equal_nan=True)


def envi(interleave="bip", lines=2):
    sizes = (
        f"ENVI\nsamples = 3\nlines = {lines}\nbands = 4\nheader offset = 5\ndata type = 2\nbyte order = 1\n"
    )
    axis = "wavelength units = Micrometers\nwavelength = {1,\n2, 3, 4}\n"
    return f"{sizes}interleave = {interleave}\ndata ignore value = 7\n{axis}"


CUBE = np.arange(24, dtype=">i2").reshape(2, 3, 4)


@pytest.mark.parametrize(
    ("interleave", "order"), [("bip", (0, 1, 2)), ("bil", (0, 2, 1)), ("bsq", (2, 0, 1))]
)
def test_envi_gives_pixels_row_by_row(read, tmp_path, interleave, order):
    (tmp_path / "c.raw").write_bytes(b"skip!" + CUBE.transpose(order).tobytes())
    spectra = read(envi(interleave), "c.hdr")
    assert np.array_equal(spectra.data, np.where(CUBE == 7, np.nan, CUBE).reshape(6, 4), equal_nan=True)
    assert spectra.axis.unit == "um"
    with pytest.raises(cb.CalibrantError, match="promises"):
        read(envi(interleave, lines=10**9), "c.hdr")


WRITTEN_HERE = {
    "s.jdx": 2 * jcamp("1000AJJ%jj\n1005Ajjjj").encode(),
    "s.spc": spc(),
    "s.asd": asd(),
    "s.cal": foss(),
    "c.hdr": envi().encode(),
}


@settings(max_examples=600)
@given(st.sampled_from(list(WRITTEN_HERE)), st.data())
def test_damaged_files_raise_nothing_but_our_own_errors(tmp_path_factory, name, data):
    folder, content = tmp_path_factory.getbasetemp(), bytearray(WRITTEN_HERE[name])
    for _ in range(data.draw(st.integers(0, 5))):
        content[data.draw(st.integers(0, min(len(content) - 1, 240)))] = data.draw(st.integers(0, 255))
    (folder / "c.raw").write_bytes(b"skip!" + CUBE.tobytes())
    (folder / name).write_bytes(content[: data.draw(st.none() | st.integers(0, len(content)))])
    try:
        assert len(cb.read(folder / name)) > 0
    except cb.CalibrantError as error:
        assert name in str(error)  # noqa: PT017


def mat(**variables):
    out = io.BytesIO()
    scipy.io.savemat(out, variables)
    return out.getvalue()


X, Y, AXIS = np.random.default_rng(0).random((9, 12)), np.arange(9.0), 1100 + 2.0 * np.arange(12)


@pytest.mark.parametrize(
    "variables",
    [
        {"X": X, "y": Y, "wl": AXIS},
        {"X": X.T, "y": Y[:, None], "w": AXIS},
        {"data": {"spectra": X, "y": Y, "wavelengths": AXIS}, "comment": "text", "n": 9},
        {"Matrix": np.c_[Y, X], "VarLabels": np.array(["y", *map(str, AXIS)])},
    ],
)
def test_matlab_layouts(read, variables):
    spectra = read(mat(**variables), "d.mat")
    assert spectra.data.equals(cb.Spectra.from_arrays(X, AXIS, properties={"y": Y}).data)


def test_matlab_sets_keep_their_own_values(read):
    content = mat(
        Xcal=X, ycal=Y, Xtest=2 * X, ytest=np.c_[Y, -Y], names=np.array(list("abcdefghi"), dtype=object)
    )
    with pytest.raises(cb.CalibrantError, match=r"Xcal \(9 x 12\), Xtest .*--variable"):
        read(content, "d.mat")
    spectra = read(content, "d.mat", variable="Xtest")
    assert (list(spectra.properties), spectra.samples[0], spectra.axis.values[-1]) == (
        ["ytest1", "ytest2"],
        "a",
        12,
    )


def test_a_missing_library_gives_the_install_command(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "brukeropus", None)
    with pytest.raises(cb.CalibrantError, match=r'pip install "\.\[instruments\]"'):
        read(b"\n\n\xfe\xfe" + bytes(40), "s.0")
