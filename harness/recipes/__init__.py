"""The keys of a recipe, how it is loaded, and (in `plan`) the cells that it asks for.

Start at `schema.py` for the keys, and at `load.py` for loading and its errors.
"""

from .load import Recipe, find_recipe, load_recipe, parse_recipe, recipes_in
from .override import Override
from .schema import Spec
from .symptom import Symptom

__all__ = ["Override", "Recipe", "Spec", "Symptom", "find_recipe", "load_recipe", "parse_recipe", "recipes_in"]
