"""Where candidates come from."""

from stretto_optimization.strategies.designer import Design
from stretto_optimization.strategies.examples import FewShot
from stretto_optimization.strategies.reflection import Reflect
from stretto_optimization.strategies.rules import Given, Models, Tune

__all__ = ["Design", "FewShot", "Given", "Models", "Reflect", "Tune"]
