"""Calibration models for spectra, with error figures that hold on new samples."""

from typing import TYPE_CHECKING

from calibrant.base.lazy import lazy_exports

if TYPE_CHECKING:
    from calibrant.base.arrays import EPS as EPS
    from calibrant.base.arrays import Floats as Floats
    from calibrant.base.arrays import Ints as Ints
    from calibrant.base.arrays import Mask as Mask
    from calibrant.base.arrays import Texts as Texts
    from calibrant.base.arrays import first_minimum as first_minimum
    from calibrant.base.arrays import mask_of as mask_of
    from calibrant.base.arrays import ranking as ranking
    from calibrant.base.arrays import varying as varying
    from calibrant.base.axis import Axis as Axis
    from calibrant.base.axis import interpolate as interpolate
    from calibrant.base.columns import as_labels as as_labels
    from calibrant.base.errors import BadSpectraError as BadSpectraError
    from calibrant.base.errors import CalibrantError as CalibrantError
    from calibrant.base.errors import CalibrantWarning as CalibrantWarning
    from calibrant.base.errors import DecimalMarkError as DecimalMarkError
    from calibrant.base.errors import NoSpectraError as NoSpectraError
    from calibrant.base.errors import at as at
    from calibrant.base.errors import collect_guesses as collect_guesses
    from calibrant.base.errors import collect_warnings as collect_warnings
    from calibrant.base.errors import guessed as guessed
    from calibrant.base.errors import listing as listing
    from calibrant.base.errors import unknown as unknown
    from calibrant.base.errors import warn as warn
    from calibrant.base.files import read_bytes as read_bytes
    from calibrant.base.files import read_text as read_text
    from calibrant.base.files import unguarded as unguarded
    from calibrant.base.hooks import hookimpl as hookimpl
    from calibrant.base.quantity import Quantity as Quantity
    from calibrant.base.quantity import in_stated_quantity as in_stated_quantity
    from calibrant.base.quantity import quantity_in as quantity_in
    from calibrant.base.registry import register as register
    from calibrant.base.settings import Bounds as Bounds
    from calibrant.base.settings import Count as Count
    from calibrant.base.settings import Label as Label
    from calibrant.base.settings import Plural as Plural
    from calibrant.base.settings import Positive as Positive
    from calibrant.base.settings import Share as Share
    from calibrant.base.settings import Size as Size
    from calibrant.chains.model import Model as Model
    from calibrant.chains.model import load as load
    from calibrant.plots.drawing import Figure as Figure
    from calibrant.plots.drawing import as_text as as_text
    from calibrant.plots.lines import lines as lines
    from calibrant.recipes.recipe import Recipe as Recipe
    from calibrant.recipes.splitting import split as split
    from calibrant.spectra.container import Spectra as Spectra
    from calibrant.spectra.ids import as_ids as as_ids
    from calibrant.spectra.ids import id_likeness as id_likeness
    from calibrant.spectra.ids import id_position as id_position
    from calibrant.spectra.ids import ids_of_scans as ids_of_scans
    from calibrant.spectra.joining import join_references as join_references
    from calibrant.spectra.reading import Reader as Reader
    from calibrant.spectra.reading import open_image as open_image
    from calibrant.spectra.reading import read as read
    from calibrant.spectra.reading import require_size as require_size
    from calibrant.spectra.source import Source as Source
    from calibrant.spectra.titles import Channels as Channels
    from calibrant.spectra.titles import distinct_names as distinct_names
    from calibrant.spectra.titles import names_an_axis as names_an_axis
    from calibrant.spectra.titles import unit_in as unit_in
    from calibrant.steps.data import Data as Data
    from calibrant.steps.data import Standards as Standards
    from calibrant.steps.fitted import LinearModel as LinearModel
    from calibrant.steps.fitted import Selection as Selection
    from calibrant.steps.fitted import dims as dims
    from calibrant.steps.groups import Groups as Groups
    from calibrant.steps.guards import fit_step as fit_step
    from calibrant.steps.guards import splits as splits
    from calibrant.steps.kinds import Estimator as Estimator
    from calibrant.steps.kinds import Preprocessor as Preprocessor
    from calibrant.steps.kinds import Rowwise as Rowwise
    from calibrant.steps.kinds import Selector as Selector
    from calibrant.steps.kinds import Split as Split
    from calibrant.steps.kinds import Splitter as Splitter
    from calibrant.steps.kinds import Step as Step
    from calibrant.steps.kinds import Transfer as Transfer
    from calibrant.tasks.comparing import compare as compare
    from calibrant.tasks.comparison import RecipeComparison as RecipeComparison
    from calibrant.tasks.fitting import fit as fit
    from calibrant.tasks.outlier_screen import outliers as outliers
    from calibrant.tasks.result import Result as Result
    from calibrant.tasks.running import run as run
    from calibrant.tasks.transferring import transfer as transfer
    from calibrant.tasks.validating import validate as validate
else:
    __all__, __getattr__, __dir__ = lazy_exports(__name__)

__version__ = "0.1.0"
