"""Recipes: their schema, and loading them."""

from .load import Recipe, find_recipe, load_recipe, parse_recipe, recipes_in
from .schema import Override, Spec
from .symptom import Symptom

__all__ = ["Override", "Recipe", "Spec", "Symptom", "find_recipe", "load_recipe", "parse_recipe", "recipes_in"]
