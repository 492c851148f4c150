"""Small array routines that the framework shares with plugins."""

from calibrant.base.arrays import EPS, first_minimum, mask_of, ranking
from calibrant.base.axis import interpolate
from calibrant.base.columns import as_labels
