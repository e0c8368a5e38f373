"""What `keras_plait` may use beyond the public names and `_core`. It is no part of the API."""

from plait import _columns as columns
from plait import _hooks as hooks
from plait import _phases as phases
from plait import _scopes as scopes
from plait import _units as units
from plait._columns import factories as column_factories
from plait._measure import findings
from plait._measure.compare import run_comparison
from plait._measure.recording import Recording
from plait._measure.results import Benchmark, Comparison, Fit
from plait._measure.trial import Limits, Trial, measuring, time_together
from plait._nest import flatten, flatten_fully
from plait._trace import state
from plait._trace.convert import convert, convert_if_tracing
from plait._trace.function import Function
from plait._trace.numbers import Number
from plait._trace.outputs import Deferred
from plait._trace.user_code import is_user_code
from plait.data import _draws as draws
from plait.data._dataset import generated_dataset
from plait.data._structure import split as split_element
from plait.data._tensorflow import is_dataset as is_tf_dataset
from plait.data._warnings import warn as warn_of_data

__all__ = [
    "Benchmark",
    "Comparison",
    "Deferred",
    "Fit",
    "Function",
    "Limits",
    "Number",
    "Recording",
    "Trial",
    "column_factories",
    "columns",
    "convert",
    "convert_if_tracing",
    "draws",
    "findings",
    "flatten",
    "flatten_fully",
    "generated_dataset",
    "hooks",
    "is_tf_dataset",
    "is_user_code",
    "measuring",
    "phases",
    "run_comparison",
    "scopes",
    "split_element",
    "state",
    "time_together",
    "units",
    "warn_of_data",
]
