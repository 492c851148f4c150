"""Finding fonts that have every character of a figure."""

import atexit
import functools
import hashlib
import string
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from calibrant import CalibrantError, Remedy

_REGULAR_WEIGHT = 400
# With these, most figures share one copy of a font. Tick labels, which are written later, need some too.
_USUAL_CHARACTERS = (
    string.printable.rstrip() + " ±µ·⁻⁰¹²³⁴⁵⁶⁷⁸⁹…\N{MINUS SIGN}\N{EN DASH}\N{MULTIPLICATION SIGN}"
)
_LAYOUT_TABLES = ["GSUB", "GPOS", "GDEF", "MATH", "FFTM", "meta"]  # large, and of no use for short labels
LATIN = ("Arial", "Liberation Sans")
BUNDLED = "DejaVu Sans"  # comes with matplotlib, and has the symbols that Arial lacks
CJK = (
    *("Microsoft YaHei", "SimHei", "SimSun", "PingFang SC", "Hiragino Sans GB", "Heiti SC", "Songti SC"),
    *("Noto Sans CJK SC", "Noto Sans SC", "Source Han Sans SC", "WenQuanYi Micro Hei", "WenQuanYi Zen Hei"),
    "Noto Sans CJK JP",  # an older matplotlib finds only this font in Noto's collection
)


class MissingFontError(CalibrantError):
    """No installed font has some character."""


def fonts_for(text: str) -> list[Any]:
    """matplotlib's entries for the fonts that together have these characters, the main one first."""
    fonts, missing = _covering(text)
    if missing:
        _add_new_fonts()
        fonts, missing = _covering(text)
    if missing:
        raise MissingFontError(
            "no installed font has the characters {characters}, which the figures need. "
            "For Chinese, install Noto Sans CJK (Debian, Ubuntu: `sudo apt install fonts-noto-cjk`; Windows: "
            "the optional feature Chinese (Simplified) Supplemental Fonts), or omit {remedy}",
            code="missing_font",
            characters="".join(sorted(missing)[:8]),
            remedy=Remedy("figures"),
        )
    return fonts


def _covering(text: str) -> tuple[list[Any], set[str]]:
    from matplotlib.font_manager import fontManager

    upright = [font for font in fontManager.ttflist if font.style == "normal"]
    upright.sort(key=lambda font: (font.stretch != "normal", font.weight != _REGULAR_WEIGHT, font.fname))
    by_name = {font.name: font for font in reversed(upright)}
    # The last-resort fonts claim every character, and draw a box for it.
    others = sorted(name for name in by_name if "lastresort" not in name.lower().replace(" ", ""))
    fonts: list[Any] = []
    missing = set(text + "0\N{MINUS SIGN}") - {"\n"}
    for name in (*LATIN, BUNDLED, *CJK, *others):
        if missing and name in by_name:
            found = {character for character in missing if ord(character) in _characters(by_name[name].fname)}
            if found or name == BUNDLED:
                fonts.append(by_name[name])
                missing -= found
    if by_name[BUNDLED] not in fonts:  # tick labels are written later, and may need its superscripts
        fonts.append(by_name[BUNDLED])
    return fonts, missing


@functools.cache
def _characters(file: str) -> frozenset[int]:
    from matplotlib.ft2font import FT2Font

    try:
        font = FT2Font(file)
        return frozenset(font.get_charmap() if font.scalable else ())
    except (OSError, RuntimeError):  # removed since matplotlib listed it, or damaged
        return frozenset()


def _add_new_fonts() -> None:
    """Register newly installed fonts. matplotlib lists the fonts only once, and caches that list."""
    from matplotlib.font_manager import findSystemFonts, fontManager

    for file in sorted(set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}):
        with suppress(OSError, RuntimeError, ValueError):
            fontManager.addfont(file)


@contextmanager
def families_for(text: str, *, truetype: bool) -> Iterator[list[str]]:
    """The names of the fonts for this text. For a PDF, small copies are registered within the block."""
    from matplotlib.font_manager import FontEntry, fontManager

    fonts = fonts_for(text)
    if not truetype:
        yield [font.name for font in fonts]
        return
    characters = "".join(sorted(set(text + _USUAL_CHARACTERS)))
    files = [_small_copy(font.fname, getattr(font, "index", 0), font.name, characters) for font in fonts]
    # matplotlib remembers the file of each name, so the name must be unique.
    copies = [FontEntry(fname=str(file), name=file.stem, size="scalable") for file in files]
    fontManager.ttflist += copies
    try:
        yield [copy.name for copy in copies]
    finally:
        del fontManager.ttflist[-len(copies) :]


@functools.cache
def _folder_of_copies() -> tempfile.TemporaryDirectory[str]:
    folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    atexit.register(folder.cleanup)
    return folder


def _small_copy(file: str, index: int, family: str, characters: str) -> Path:
    """Make a TrueType font with only these characters, unless that has been done before.

    matplotlib would parse the whole font again for every PDF. It would also declare Noto's PostScript
    outlines to be TrueType, which makes a faulty PDF.
    """
    from fontTools import subset  # type: ignore[import-untyped]
    from fontTools.ttLib import TTFont  # type: ignore[import-untyped]

    codes = sorted(_characters(file).intersection(map(ord, characters)))
    folder = Path(_folder_of_copies().name)
    copy = folder / f"{hashlib.sha256(repr((folder, file, index, codes)).encode()).hexdigest()[:32]}.ttf"
    if copy.exists():
        return copy
    folder.mkdir(exist_ok=True)  # the system may clear old temporary files while the app runs
    with TTFont(file, fontNumber=index, lazy=True, recalcTimestamp=False) as font:
        if "glyf" not in font:
            _converted(font, codes, family).save(copy)
            return copy
        options = subset.Options(legacy_kern=True, name_IDs=["*"], name_legacy=True, notdef_outline=True)
        options.drop_tables += _LAYOUT_TABLES
        subsetter = subset.Subsetter(options)
        subsetter.populate(unicodes=codes)
        subsetter.subset(font)
        font.save(copy)
    return copy


def _converted(source: Any, characters: list[int], family: str) -> Any:
    from fontTools.fontBuilder import FontBuilder  # type: ignore[import-untyped]
    from fontTools.pens.cu2quPen import Cu2QuPen  # type: ignore[import-untyped]
    from fontTools.pens.ttGlyphPen import TTGlyphPen  # type: ignore[import-untyped]

    outlines = source.getGlyphSet()
    names = source.getBestCmap()
    glyphs = {}
    for name in dict.fromkeys([".notdef", *(names[code] for code in characters)]):
        pen = TTGlyphPen(None)
        outlines[name].draw(Cu2QuPen(pen, max_err=1, reverse_direction=True))
        glyphs[name] = pen.glyph()
    font = FontBuilder(source["head"].unitsPerEm, isTTF=True)
    font.setupGlyphOrder(list(glyphs))
    font.setupCharacterMap({code: names[code] for code in characters})
    font.setupGlyf(glyphs)
    font.setupHorizontalMetrics({name: source["hmtx"][name] for name in glyphs})
    font.setupHorizontalHeader(ascent=source["hhea"].ascent, descent=source["hhea"].descent)
    font.setupNameTable({"familyName": family, "styleName": "Regular", "psName": family.replace(" ", "")})
    font.setupOS2()
    font.setupPost()
    font.updateHead(created=source["head"].created, modified=source["head"].modified)
    font.font.recalcTimestamp = False
    return font
