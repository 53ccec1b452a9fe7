"""Figures for a page and for a paper. Each function draws on the figure that it is given."""

from rl_lab.results.figures.canvas import GREY, WIDTH, figures, save
from rl_lab.results.figures.curves import Curve, Panel, Stray, curve_panels
from rl_lab.results.figures.policies import channel_errors, footfalls, predictions, robustness
from rl_lab.results.figures.scores import Interval, intervals, reward_terms, shares, trials
from rl_lab.results.labels import COLOURS

__all__ = [
    "COLOURS",
    "GREY",
    "WIDTH",
    "Curve",
    "Interval",
    "Panel",
    "Stray",
    "channel_errors",
    "curve_panels",
    "figures",
    "footfalls",
    "intervals",
    "predictions",
    "reward_terms",
    "robustness",
    "save",
    "shares",
    "trials",
]
