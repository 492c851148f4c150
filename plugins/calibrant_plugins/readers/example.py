"""The data set that ships with calibrant."""

from pathlib import Path

import calibrant as cb

_FOLDER = Path(__file__).parent / "examples"


class Example(cb.Reader):
    """The name `tecator`: 215 meat spectra with water, fat and protein, from Tecator AB."""

    name = "example"

    def claims(self, path: Path) -> bool:
        return path == Path("tecator") and not path.is_file()

    def read(self, path: Path) -> cb.Spectra:
        spectra = cb.read(_FOLDER / "tecator.csv")
        spectra.data["wavelength"].attrs["units"] = "nm"
        spectra.data.attrs = {"notice": (_FOLDER / "tecator-NOTICE.txt").read_text("utf-8")}
        return spectra
