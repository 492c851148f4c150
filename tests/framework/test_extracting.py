import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from PIL import Image
from scipy import ndimage

import calibrant as cb
from support import mixtures, refused, said, spectra_of, warned

AXIS = 1000 + 2.0 * np.arange(30)
# In reading order. The rows slope and waver, so neither coordinate sorts them.
CENTRES = [(20, 15), (16, 42), (13, 70), (46, 17), (50, 44), (44, 72)]
TRUTH = 0.25 + 0.2 * mixtures(6, 30)[0]
SIZE = (64, 90)


def write_cube(name, values, dtype="<u2", axis=AXIS):
    values = np.asarray(values)
    (values.round() if "u" in dtype else values).astype(dtype).tofile(f"{name}.raw")
    lines, samples, bands = values.shape
    Path(f"{name}.hdr").write_text(
        f"ENVI\nlines = {lines}\nsamples = {samples}\nbands = {bands}\ninterleave = bip\nbyte order = 0\n"
        f"data type = {12 if 'u' in dtype else 4}\nwavelength units = nm\n"
        f"wavelength = {{{', '.join(map(str, axis[:bands]))}}}\n",
        "utf-8",
    )
    return f"{name}.hdr"


def disc(centre, radius=8):
    row, column = np.indices(SIZE)
    return np.hypot(row - centre[0], column - centre[1]) <= radius


def scene(background=0.04, centres=CENTRES, blur=0.8, truth=TRUTH):
    values = np.full((*SIZE, 30), background)
    for centre, spectrum in zip(centres, truth, strict=False):
        values[disc(centre)] = spectrum
    values[2:4, 30:32] = values[33, 5] = values[31:34, 58:61] = 0.5  # dust
    return ndimage.gaussian_filter(values, (blur, blur, 0))


class Camera:
    """Each column and band has its own dark level and response."""

    def __init__(self):
        self.rng = np.random.default_rng(0)
        self.dark = self.rng.uniform(80, 160, (SIZE[1], 30))
        self.span = np.outer(np.linspace(2000, 3500, SIZE[1]), np.linspace(0.6, 1, 30))
        self.span *= self.rng.uniform(0.9, 1, self.span.shape)

    def counts(self, reflectance):
        values = self.dark + self.span * reflectance
        return values + self.rng.normal(0, 2, values.shape)

    def references(self):
        white, dark = self.counts(np.ones((7, 1, 1))), self.counts(np.zeros((11, 1, 1)))
        return {"white": write_cube("white", white), "dark": write_cube("dark", dark)}


@pytest.fixture
def camera(cli):
    return Camera()


@pytest.mark.parametrize("background", [0.04, 0.95])
def test_objects_come_in_reading_order_without_their_edges_or_dust(camera, cli, background):
    camera.references()
    write_cube("tray", camera.counts(scene(background)))
    done = cli("extract", "tray.hdr", "--white", "white.hdr", "--dark", "dark.hdr", "--out", "t.csv")
    found = cb.read("t.csv")
    assert not done.stderr
    assert found.samples.tolist() == [f"tray_obj{number}" for number in range(1, 7)]
    assert found.axis.values.tolist() == AXIS.tolist()
    assert np.abs(found.data.values - TRUTH).max() < 0.004
    assert np.abs(np.c_[found.properties["row"], found.properties["column"]] - CENTRES).max() < 0.5
    assert cb.as_data(found).n_samples == 6
    assert Image.open("t.png").width > SIZE[1]


@pytest.mark.parametrize(("waver", "slope"), [(8, 0), (3, -0.15)])
def test_rows_may_waver_or_slope(cli, waver, slope):
    rng, mask = np.random.default_rng(0), np.zeros((230, 250), "u1")
    for label, (row, column) in enumerate(np.ndindex(5, 8), 1):
        top = int(50 + 30 * (row + slope * column) + rng.uniform(-waver, waver))
        mask[top : top + 12, 30 * column + 10 : 30 * column + 22] = 41 - label
    Image.fromarray(mask).save("mask.png")
    found = cb.extract(write_cube("tray", mask[..., None] + np.arange(3)), mask="mask.png")
    assert found.properties["label"].tolist() == list(range(40, 0, -1))


def test_blur_does_not_join_neighbours_nor_does_a_dark_half_part_an_object(camera):
    values = scene(centres=[(20, 20), (20, 40), (45, 70)])
    values[disc((45, 70)) & (np.arange(SIZE[1]) < 70)] *= 0.35
    found = cb.extract(write_cube("tray", camera.counts(values)), **camera.references())
    assert len(found) == 3
    assert np.abs(found.data.values[:2] - TRUTH[:2]).max() < 0.004


def test_uneven_light_on_a_bright_background_is_warned_of(camera):
    with cb.collect_warnings() as warnings:
        cb.extract(write_cube("tray", camera.counts(scene(0.95))))
    assert warnings[0].code == "uneven_background"


def test_a_faint_object_is_found_beside_strong_ones(cli):
    truth = TRUTH * np.array([[2], [2], [0.35], [2], [2], [2]])
    noise = np.random.default_rng(0).normal(0, 0.002, (*SIZE, 30))
    found = cb.extract(write_cube("tray", scene(truth=truth) + noise, "<f4"))
    assert np.abs(found.data.values / truth - 1).max() < 0.01


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_pixels_that_lack_a_band_belong_to_their_object_but_not_to_its_mean(cli, bad):
    values = scene() + np.random.default_rng(0).normal(0, 0.002, (*SIZE, 30))
    whole = cb.extract(write_cube("whole", values, "<f4"))
    values[45:48, 16:19, 3] = bad  # nine pixels of the fourth object
    found = cb.extract(write_cube("tray", values, "<f4"))
    assert found.properties["area"].tolist() == whole.properties["area"].tolist()
    assert (whole.properties["n_pixels"] - found.properties["n_pixels"]).tolist() == [0, 0, 0, 9, 0, 0]
    assert np.abs(found.data.values - TRUTH).max() < 0.004


def test_dead_and_saturated_pixels_and_references_are_left_out(camera):
    camera.span[42] = 0  # a dead column, through two objects
    camera.span[:, 0] = 0  # a dead band
    counts = camera.counts(scene())
    counts[19:22, 14:17, 10:20] = 4095
    counts[46, 17], counts[47, 17] = 0, 3000
    references = camera.references()
    white = camera.counts(np.ones((7, 1, 1)))
    white[2, :, 5:12] = 4095
    write_cube("white", white)
    with cb.collect_warnings() as warnings:
        found = cb.extract(write_cube("tray", counts), **references)
    assert np.abs(found.data.values - TRUTH[:, 1:]).max() < 0.004
    bands, columns = warnings
    assert (bands.code, bands.parameters["bands"]) == ("bands_without_reference", "1000")
    assert (columns.code, columns.parameters["columns"]) == ("columns_without_reference", "42")


def test_objects_that_touch_are_warned_of(cli):
    with warned("touching_objects", objects="tray_obj1"):
        cb.extract(write_cube("tray", scene(centres=[(20, 20), (20, 36), (45, 60)]), "<f4"))


@pytest.mark.parametrize("kind", ["binary", "labelled", "coloured", "envi"])
def test_a_mask_is_taken_as_it_is(cli, kind):
    values = scene().astype("f4")
    labels = sum(label * disc(centre, 5) for label, centre in zip([9, 2, 4, 1, 7, 3], CENTRES, strict=True))
    pictures = {"binary": 255 * (labels > 0), "coloured": np.dstack([labels, 0 * labels, 20 * labels])}
    Image.fromarray(pictures.get(kind, labels).astype("u1")).save("mask.png")
    mask = write_cube("mask", labels[..., None]) if kind == "envi" else "mask.png"
    found = cb.extract(write_cube("tray", values, "<f4"), mask=mask)
    expected = [values[disc(centre, 5)].mean(axis=0, dtype=float) for centre in CENTRES]
    np.testing.assert_allclose(found.data.values, expected, rtol=1e-12)
    assert (found.properties["n_pixels"] == 81).all()


def test_cubes_of_one_name_are_told_apart_by_their_folders(cli):
    for folder in "ab":
        Path(folder).mkdir()
        write_cube(f"{folder}/raw", scene(), "<f4")
    assert cb.extract("*/raw.hdr").samples[[0, 6]].tolist() == ["a_raw_obj1", "b_raw_obj1"]


def test_an_image_is_reflectance_however_it_is_indexed(camera):
    references, raw = camera.references(), write_cube("tray", camera.counts(scene()))
    white, dark = (np.fromfile(f"{name}.raw", "<u2").reshape(-1, 90, 30).mean(axis=0) for name in references)
    expected = (np.fromfile("tray.raw", "<u2").reshape(*SIZE, 30) - dark) / (white - dark)
    cube = cb.open_image(raw, **references)
    assert cube.attrs["quantity"] == "reflectance"
    for key in (np.s_[3, 4], np.s_[3, 4, 5], np.s_[::-3, 7, 2:9], np.s_[[5, 1], 10:20], np.s_[:]):
        np.testing.assert_allclose(cube[key].values, expected[key], rtol=1e-12)
    np.testing.assert_allclose(cube.chunk(row=20).values, expected, rtol=1e-12)


def test_maps_take_references_and_a_level_in_raw_counts(camera, cli):
    x, y = mixtures(40, 30)
    model = cb.fit([{"pls": {"n_components": 3}}], spectra_of(0.25 + 0.2 * x, y), "y")
    model.save("m.calibrant")
    counts = camera.counts(scene())
    counts[0, 0, 3] = 3950
    camera.references()
    options = ["--white", "white.hdr", "--dark", "dark.hdr", "--saturation", 3900]
    cli("predict", "m.calibrant", write_cube("tray", counts), *options, "--out", "map.nc")
    with xr.open_dataset("map.nc") as maps:
        assert np.argwhere(maps["masked"].values).tolist() == [[0, 0]]
        found = [maps["predicted"].values[disc(centre, 3)].mean() for centre in CENTRES]
    assert np.abs(found - mixtures(6, 30)[1]).max() < 0.1
    failed = cli("predict", "m.calibrant", "tray.hdr", *options[:2], fails=True)
    assert said(failed.messages, "option_does_not_apply")
    assert "--white" in failed.output


@pytest.mark.parametrize(
    ("options", "code", "expected"),
    [
        ("--white narrow.hdr", "widths_differ", {"n_columns": 80, "image": "tray.hdr", "n_wanted": 90}),
        ("--white short.hdr", "bands_differ", {"n_bands": 20, "other": "tray.hdr", "n_wanted": 30}),
        ("--white white.hdr --dark shifted.hdr", "bands_differ", {"at": ["dark", "shifted.hdr"], "band": 1}),
        ("--white dark.hdr --dark white.hdr", "references_swapped", {}),
        ("--dark dark.hdr", "no_white_reference", {"remedy": cb.Remedy("white")}),
        ("--white absent.hdr", "file_not_found", {"at": "absent.hdr"}),
        ("--mask small.png", "mask_size_differs", {"mask_rows": 5, "mask_columns": 5}),
        ("--mask white.hdr", "mask_has_bands", {"n": 30}),
        ("--mask t.png", "would_overwrite_input", {"file": "t.png"}),
    ],
)
def test_what_does_not_fit_is_refused(camera, cli, options, code, expected):
    camera.references()
    white = camera.counts(np.ones((2, 1, 1)))
    write_cube("tray", camera.counts(scene()))
    write_cube("narrow", white[:, :80])
    write_cube("short", white[..., :20])
    write_cube("shifted", white / 30, axis=AXIS + 5)
    for name in {"small.png", "t.png"} & set(options.split()):
        Image.new("L", (5, 5), 255).save(name)
    failed = cli("extract", "tray.hdr", *options.split(), "--out", "t.csv", fails=True)
    assert said(failed.messages, code, **expected)
    assert not Path("t.csv").exists()


def test_an_empty_belt_has_no_objects(camera):
    belt = write_cube("belt", camera.counts(np.full((*SIZE, 30), 0.04)))
    with cb.collect_warnings(), refused("no_objects", files="belt.hdr"):
        cb.extract(belt, **camera.references())


def test_the_cube_is_never_in_memory(camera, monkeypatch):
    monkeypatch.setattr("calibrant.data.reading.pixels._STRIP_VALUES", 2**15)
    references = camera.references()
    counts = camera.counts(np.tile(scene(), (10, 1, 1)))
    cb.extract(write_cube("tray", counts[:64]), **references)  # so that imports are not counted
    write_cube("tray", counts)
    tracemalloc.start()
    found = cb.extract("tray.hdr", **references)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.abs(found.data.values - np.tile(TRUTH, (10, 1))).max() < 0.004
    assert peak < counts.nbytes / 3
