"""Text files as the software of each instrument exports them."""

from calibrant_plugins.readers.exports.benchtop import AgilentASP, JASCOText, PerkinElmerText, ShimadzuText
from calibrant_plugins.readers.exports.cary import CaryText
from calibrant_plugins.readers.exports.compact import AvantesText, BWTekText, OceanText
from calibrant_plugins.readers.exports.field import GER, SVC, SpectralEvolution
from calibrant_plugins.readers.exports.horiba import HoribaText
from calibrant_plugins.readers.exports.witec import TrueMatchText, WITecText

READERS: list[type] = [
    JASCOText,
    ShimadzuText,
    PerkinElmerText,
    AgilentASP,
    CaryText,
    AvantesText,
    OceanText,
    BWTekText,
    SpectralEvolution,
    SVC,
    GER,
    WITecText,
    TrueMatchText,
    HoribaText,
]
