"""Binary files of instruments and of R."""

from calibrant_plugins.readers.binaries.avantes import Avantes
from calibrant_plugins.readers.binaries.jasco import JASCO
from calibrant_plugins.readers.binaries.nircal import NIRCal
from calibrant_plugins.readers.binaries.perkinelmer import PerkinElmer
from calibrant_plugins.readers.binaries.r import R
from calibrant_plugins.readers.binaries.shimadzu import Shimadzu
from calibrant_plugins.readers.binaries.unreadable import Unreadable

READERS: list[type] = [R, PerkinElmer, JASCO, Avantes, Shimadzu, NIRCal, Unreadable]
