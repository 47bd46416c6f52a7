"""What ``identify`` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bpfast.data.columns import Columns
from bpfast.model.model import Model
from bpfast.model.uncertainty import normal_half_width
from bpfast.series.dynamics.records import read_signal, require_interval, require_whole
from bpfast.series.dynamics.stepping import Stepper
from bpfast.series.windows import lag_places
from bpfast.utils.arrays import Array
from bpfast.utils.checks import real_number, whole_number
from bpfast.utils.display import TextTable, plain
from bpfast.utils.errors import InputError, Option, Row
from bpfast.utils.limits import require_room

if TYPE_CHECKING:
    from bpfast.utils.files import FilePath


class HeldOutRun(NamedTuple):
    """The free runs on the held-out steps, end to end, made before any model had seen them.

    Attributes
    ----------
    record, step : array of shape (steps,)
        Where each step lies in the records that were given.
    restarted : array of bool
        Whether a run began at this step, from the measured outputs before it.
    inputs, measured, simulated, linear : array of shape (steps, channels)
        ``measured`` is NaN in gaps, and ``linear`` is the linear model's run.

    Examples
    --------
    >>> import numpy as np
    >>> import bpfast
    >>> u = np.sin(np.arange(100.0) ** 2)
    >>> run = bpfast.identify(u, np.convolve(u, 0.5 ** np.arange(60))[:100]).held_out
    >>> int(run.step[-1])
    99
    """

    record: Array
    step: Array
    restarted: Array
    inputs: Array
    measured: Array
    simulated: Array
    linear: Array


@dataclass(frozen=True, eq=False, repr=False)
class System:
    """A model of a plant with memory. Get one from ``identify`` or ``load``, and print it for a
    summary.

    Attributes
    ----------
    inputs, outputs : Columns
        Their ``names``, and their ranges ``low`` and ``high`` in the records.
    rmse, linear_rmse : array of shape (outputs,)
        The error of the free run on held-out steps, and that of the best linear model.
    rest : array of shape (outputs + inputs,)
        The outputs and then the inputs before a simulation that has no ``y_start``.
    interval : float or None
        The time between steps, if the records had times. Dates and durations give seconds.
    held_out : HeldOutRun or None
        The runs behind those errors. A file does not keep them.
    notes : tuple of str
        What the summary has to remark on.

    Examples
    --------
    >>> import numpy as np
    >>> import bpfast
    >>> u = np.sin(np.arange(100.0) ** 2)
    >>> system = bpfast.identify(u, np.convolve(u, 0.5 ** np.arange(60))[:100])
    >>> system.model.inputs.names
    ('y[t-1]', 'u[t]', 'u[t-1]')
    """

    stepper: Stepper
    inputs: Columns
    outputs: Columns
    rest: Array
    interval: float | None
    rmse: Array
    linear_rmse: Array
    held_steps: int
    notes: tuple[str, ...]
    held_out: HeldOutRun | None = None

    @property
    def model(self) -> Model:
        """One step: a plain model from the lagged values that ``lags`` lists to the outputs."""
        return self.stepper.model

    @property
    def lags(self) -> list[tuple[int, int]]:
        """For each input of ``model``, its channel and how many steps back it lies. The channels
        count the outputs, and then the inputs."""
        return [(channel, lag) for channel, lag in lag_places(self.stepper.lags).T.tolist()]

    @property
    def state_lags(self) -> list[tuple[int, int]]:
        """The same for each entry of ``state``: every past value that a later step may read."""
        reaches = dict(sorted(self.lags))
        return [(c, back) for c, reach in reaches.items() for back in range(1, reach + 1)]

    def simulate(self, u: Any, y_start: Any = None) -> Array:
        """Run the system freely: each step reads the outputs that the system itself gave.

        Parameters
        ----------
        u : array, Series or DataFrame of shape (steps,) or (steps, inputs)
            The inputs. A DataFrame's columns are matched by name.
        y_start : array, Series or DataFrame, optional
            The outputs at the first steps of ``u``. Before those, every channel is taken to have
            had its first value. Gaps are simulated. Without it, the system starts from ``rest``.

        Returns
        -------
        array
            The outputs, with a row for each row of ``u``. The first rows are ``y_start``.

        Examples
        --------
        >>> import numpy as np
        >>> import bpfast
        >>> u = np.sin(np.arange(100.0) ** 2)
        >>> system = bpfast.identify(u, np.convolve(u, 0.5 ** np.arange(60))[:100])
        >>> system.simulate([0, 1, 1, 1], y_start=[0]).round(3).tolist()
        [0.0, 1.0, 1.5, 1.75]
        """
        return self._shaped(self._run(self._path(u, y_start)))

    def simulate_interval(
        self, u: Any, y_start: Any = None, level: float = 0.9
    ) -> tuple[Array, Array]:
        """Give bounds around ``simulate`` that are meant to hold the measured outputs.

        They have the size of the held-out error, and widen where the nets' own runs part.

        Parameters
        ----------
        u, y_start
            As in ``simulate``.
        level : float
            The chance that a measurement lies between the bounds.

        Returns
        -------
        low, high : array
            Each is shaped like the result of ``simulate``.

        Examples
        --------
        >>> import numpy as np
        >>> import bpfast
        >>> u = np.sin(np.arange(100.0) ** 2)
        >>> system = bpfast.identify(u, np.convolve(u, 0.5 ** np.arange(60))[:100])
        >>> low, high = system.simulate_interval(u, level=0.95)
        >>> bool((low < high).all())
        True
        """
        level = real_number(Option("level"), level, zero=False, below=1)
        path = self._path(u, y_start)
        centre, reach = self._run(path), self.stepper.reach
        deviation = np.broadcast_to(self.rmse, centre.shape)
        if len(members := self.model.members) > 1:
            runs = [self.stepper._replace(model=m).run(path[None], reach)[0] for m in members]
            # The median lets one net run away by itself without taking the band along.
            apart = np.nan_to_num(abs(np.array(runs)[:, reach:] - centre), nan=np.inf)
            deviation = np.hypot(deviation, np.median(apart, axis=0) / normal_half_width(0.5))
        half = normal_half_width(level) * deviation
        return self._shaped(centre - half), self._shaped(centre + half)

    def step_responses(self, steps: int = 100) -> Array:
        """Simulate, from ``rest``, a jump of each input to each end of its range.

        Parameters
        ----------
        steps : int
            The length of each response. The input jumps at the first step.

        Returns
        -------
        array of shape (inputs, 2, steps, outputs)
            The jump down to ``inputs.low`` comes before the jump up to ``inputs.high``.

        Examples
        --------
        >>> import numpy as np
        >>> import bpfast
        >>> u = np.sin(np.arange(100.0) ** 2)
        >>> system = bpfast.identify(u, np.convolve(u, 0.5 ** np.arange(60))[:100])
        >>> system.step_responses(20).shape
        (1, 2, 20, 1)
        """
        steps, count = whole_number(Option("steps"), steps, 1), len(self.inputs)
        require_room("the responses", (steps, 2 * count, len(self.rest)))
        ends = np.array([self.inputs.low, self.inputs.high])
        levels = np.where(np.eye(count, dtype=bool)[:, None], ends, self.rest[-count:])
        inputs = np.repeat(levels.reshape(-1, 1, count), steps, axis=1)
        return self.stepper.from_rest(self.rest, inputs).reshape(count, 2, steps, -1)

    def state(self, u: Any = None, y: Any = None) -> Array:
        """Give the past values that the exports keep, in the order of ``state_lags``.

        Parameters
        ----------
        u, y : array, Series or DataFrame, optional
            The steps so far, as ``u`` and ``y_start`` in ``simulate``. The state is that after the
            last of them. Without them, it is the state at ``rest``.

        Returns
        -------
        array of shape (states,)

        Examples
        --------
        >>> import numpy as np
        >>> import bpfast
        >>> u = np.sin(np.arange(100.0) ** 2)
        >>> system = bpfast.identify(u, np.convolve(u, 0.5 ** np.arange(60))[:100])
        >>> system.state([0, 1], [0, 1.2]).tolist()
        [1.2, 1.0]
        """
        channels, back = np.transpose(self.state_lags)
        if u is None and y is None:
            return self.rest[channels]
        if u is None:
            raise InputError("y needs the inputs u of the same steps")
        path = self._path(u, y)
        path[self.stepper.reach :, : len(self.outputs)] = self._run(path)
        return path[-back, channels]

    def as_casadi(self) -> Any:
        """Give one step as a CasADi expression, which its solvers can differentiate.

        Returns
        -------
        casadi.Function
            From the ``state`` and the inputs ``u`` to the ``next`` state and the outputs ``y``.

        Examples
        --------
        >>> import numpy as np
        >>> import bpfast
        >>> u = np.sin(np.arange(100.0) ** 2)
        >>> system = bpfast.identify(u, np.convolve(u, 0.5 ** np.arange(60))[:100])
        >>> state, y = system.as_casadi()(system.state([0], [0]), 1.0)
        >>> round(float(y), 3)
        1.0
        """
        from bpfast.export.systems.casadi_function import as_casadi

        return as_casadi(self)

    def export(self, path: FilePath, *, dtype: Any = None, force: bool = False) -> None:
        """Write the system for a program that steps it without Python.

        Parameters
        ----------
        path : str or Path
            The suffix chooses the form: ``.h`` (C and C++), ``.f90`` (Fortran) or ``.fmu`` (FMI 2,
            or FMI 3 if the name ends in ``fmi3.fmu``). The rest of the name begins the names of the
            routines, such as ``plant_reset`` and ``plant_step``.
        dtype, force
            As in ``Model.export``. The loss in float32 is measured on free runs.

        Examples
        --------
        >>> import numpy as np
        >>> import bpfast
        >>> u = np.sin(np.arange(100.0) ** 2)
        >>> system = bpfast.identify(u, np.convolve(u, 0.5 ** np.arange(60))[:100])
        >>> system.export("plant.h")
        """
        from bpfast.export import export

        export(self, path, dtype, force)

    def report(self, path: FilePath) -> None:
        """Write the held-out free run, its residuals and the step responses into one HTML page.

        Parameters
        ----------
        path : str or Path
            The page to write. That of a loaded system lacks the held-out run.

        Examples
        --------
        >>> import numpy as np
        >>> import bpfast
        >>> u = np.sin(np.arange(100.0) ** 2)
        >>> bpfast.identify(u, np.convolve(u, 0.5 ** np.arange(60))[:100]).report("plant.html")
        """
        from bpfast.report.system import system_page

        system_page(self).write(path)

    def save(self, path: FilePath) -> None:
        """Write a JSON file, from which ``bpfast.load`` restores this system.

        Parameters
        ----------
        path : str or Path
            If writing fails, a file of this name stays as it was.

        Examples
        --------
        >>> import numpy as np
        >>> import bpfast
        >>> u = np.sin(np.arange(100.0) ** 2)
        >>> bpfast.identify(u, np.convolve(u, 0.5 ** np.arange(60))[:100]).save("plant.json")
        """
        from bpfast.series.dynamics.file import save

        save(self, path)

    def summary(self) -> str:
        """Describe the model, and give its free-run error beside the linear model's.

        Returns
        -------
        str

        Examples
        --------
        >>> import numpy as np
        >>> import bpfast
        >>> u = np.sin(np.arange(100.0) ** 2)
        >>> system = bpfast.identify(u, np.convolve(u, 0.5 ** np.arange(60))[:100])
        >>> system.summary().splitlines()[0]
        'bpfast: a linear system with 1 input and 1 output'
        """
        lines = [f"bpfast: {self.describe()}", f"One step: {self.model.describe()}"]
        return "\n".join([*lines, *map(str, self.tables()), *self.notes])

    def __repr__(self) -> str:
        return self.summary()

    def describe(self) -> str:
        """:meta private:"""
        linear = len(self.model.committee[0].net.shape.sizes) == 2
        counts = {"input": len(self.inputs), "output": len(self.outputs)}
        sides = " and ".join(f"{n} {side}{'s' * (n > 1)}" for side, n in counts.items())
        every = f", in steps of {self.interval:g}" if self.interval else ""
        return f"a {'linear' if linear else 'nonlinear'} system with {sides}{every}"

    def tables(self) -> list[TextTable]:
        """:meta private:"""
        names = self.outputs.labels("y")
        errors = list(zip(names, self.rmse, self.linear_rmse, strict=True))
        return [
            TextTable(
                "Channels, with their ranges in the records",
                ["name", "role", "low", "high", "steps back"],
                [[*list(c.values())[:-1], _spelled(c["lags"])] for c in self._channels()],
            ),
            TextTable(
                f"Free-run RMSE on {self.held_steps:,} held-out steps",
                ["output", "this system", "linear model"],
                errors,
            ),
        ]

    def to_dict(self) -> dict[str, Any]:
        """:meta private:"""
        facts = {
            "system": self.describe(),
            "model": self.model.describe(),
            "channels": self._channels(),
            "interval": self.interval,
            "held_out": {"steps": self.held_steps, "rmse": self.rmse, "linear": self.linear_rmse},
            "notes": self.notes,
        }
        return plain(facts)

    def _channels(self) -> list[dict[str, Any]]:
        lags = {view.series: view.lags for view in self.stepper.lags}
        sides = ("output", self.outputs, "y", 0), ("input", self.inputs, "u", len(self.outputs))
        return [
            {
                "name": name,
                "role": role,
                "low": side.low[column],
                "high": side.high[column],
                "lags": lags.get(first + column, ()),
            }
            for role, side, stem, first in sides
            for column, name in enumerate(side.labels(stem))
        ]

    def _path(self, u: Any, y_start: Any) -> Array:
        """``[step, channel]``, with the steps before the first. Unknown outputs are NaN."""
        inputs, count = read_signal(u, "u", self.inputs), len(self.outputs)
        require_whole(inputs, "u")
        if inputs.interval and self.interval:
            require_interval(inputs.interval, self.interval, "u", "the system")
        path = np.hstack([np.full((len(inputs.values), count), np.nan), inputs.values])
        before = self.rest
        if y_start is not None and len(given := self.outputs.read(y_start, "y_start")[0]):
            if len(given) > len(path):
                raise InputError(f"y_start has {len(given)} steps, but u has only {len(path)}")
            path[: len(given), :count] = given
            first = path[np.argmax(~np.isnan(path), axis=0), np.arange(path.shape[1])]
            before = np.where(np.isnan(first), self.rest, first)
        return np.vstack([np.tile(before, (self.stepper.reach, 1)), path])

    def _run(self, path: Array) -> Array:
        reach = self.stepper.reach
        outputs = self.stepper.run(path[None], reach)[0, reach:]
        for step in np.flatnonzero(np.isnan(outputs).any(axis=1)):
            raise InputError(
                "the simulation overflows at ",
                Row(int(step)),
                ": keep the inputs and the start near the ranges of the records",
            )
        return outputs

    def _shaped(self, outputs: Array) -> Array:
        return outputs[:, 0] if self.outputs.flat else outputs


def _spelled(lags: tuple[int, ...]) -> str:
    runs = np.split(np.array(lags), np.flatnonzero(np.diff(lags) > 1) + 1) if lags else []
    return ", ".join(f"{r[0]}-{r[-1]}" if len(r) > 1 else str(r[0]) for r in runs) or "unused"
