"""Calibration models for spectra, with error figures that hold on new samples."""

from typing import TYPE_CHECKING

from calibrant.lazy import lazy_exports

if TYPE_CHECKING:
    from calibrant.arrays import EPS as EPS
    from calibrant.arrays import Floats as Floats
    from calibrant.arrays import Ints as Ints
    from calibrant.arrays import Mask as Mask
    from calibrant.arrays import Texts as Texts
    from calibrant.arrays import first_minimum as first_minimum
    from calibrant.arrays import mask_of as mask_of
    from calibrant.arrays import ranking as ranking
    from calibrant.arrays import varying as varying
    from calibrant.axis import Axis as Axis
    from calibrant.axis import interpolate as interpolate
    from calibrant.columns import as_labels as as_labels
    from calibrant.combining import as_ids as as_ids
    from calibrant.combining import join_references as join_references
    from calibrant.comparing import compare as compare
    from calibrant.comparison import RecipeComparison as RecipeComparison
    from calibrant.data import Data as Data
    from calibrant.data import Standards as Standards
    from calibrant.errors import BadSpectraError as BadSpectraError
    from calibrant.errors import CalibrantError as CalibrantError
    from calibrant.errors import CalibrantWarning as CalibrantWarning
    from calibrant.errors import NoSpectraError as NoSpectraError
    from calibrant.errors import at as at
    from calibrant.errors import collect_guesses as collect_guesses
    from calibrant.errors import collect_warnings as collect_warnings
    from calibrant.errors import guessed as guessed
    from calibrant.errors import listing as listing
    from calibrant.errors import unknown as unknown
    from calibrant.errors import warn as warn
    from calibrant.files import read_bytes as read_bytes
    from calibrant.files import read_text as read_text
    from calibrant.files import unguarded as unguarded
    from calibrant.fitted import LinearModel as LinearModel
    from calibrant.fitted import Selection as Selection
    from calibrant.fitted import dims as dims
    from calibrant.fitting import fit as fit
    from calibrant.groups import Groups as Groups
    from calibrant.guards import fit_step as fit_step
    from calibrant.guards import splits as splits
    from calibrant.hooks import hookimpl as hookimpl
    from calibrant.model import Model as Model
    from calibrant.model import load as load
    from calibrant.outlier_screen import outliers as outliers
    from calibrant.plots.drawing import Figure as Figure
    from calibrant.plots.drawing import as_text as as_text
    from calibrant.plots.lines import lines as lines
    from calibrant.reading import Reader as Reader
    from calibrant.reading import open_image as open_image
    from calibrant.reading import read as read
    from calibrant.reading import require_size as require_size
    from calibrant.recipe import Recipe as Recipe
    from calibrant.registry import register as register
    from calibrant.result import Result as Result
    from calibrant.running import run as run
    from calibrant.settings import Bounds as Bounds
    from calibrant.settings import Count as Count
    from calibrant.settings import Label as Label
    from calibrant.settings import Plural as Plural
    from calibrant.settings import Positive as Positive
    from calibrant.settings import Share as Share
    from calibrant.settings import Size as Size
    from calibrant.source import Source as Source
    from calibrant.spectra import Spectra as Spectra
    from calibrant.splitting import split as split
    from calibrant.steps import Estimator as Estimator
    from calibrant.steps import Preprocessor as Preprocessor
    from calibrant.steps import Rowwise as Rowwise
    from calibrant.steps import Selector as Selector
    from calibrant.steps import Split as Split
    from calibrant.steps import Splitter as Splitter
    from calibrant.steps import Step as Step
    from calibrant.steps import Transfer as Transfer
    from calibrant.titles import Channels as Channels
    from calibrant.titles import distinct_names as distinct_names
    from calibrant.titles import id_likeness as id_likeness
    from calibrant.titles import id_position as id_position
    from calibrant.titles import names_an_axis as names_an_axis
    from calibrant.titles import unit_in as unit_in
    from calibrant.transferring import transfer as transfer
    from calibrant.validating import validate as validate
else:
    __all__, __getattr__, __dir__ = lazy_exports(__name__)

__version__ = "0.1.0"
