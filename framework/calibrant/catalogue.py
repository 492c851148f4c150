"""What is installed, and how each step describes itself."""

from calibrant.base.manual import explanation, parameters, summary
from calibrant.base.registry import STEP_KINDS, registry
from calibrant.base.settings import describe
from calibrant.recipes.schema import recipe_schema
