"""The inputs and labels given to Keras have different numbers of samples.

Keras calls this "Data cardinality is ambiguous". A fix is offered where the samples lie along another axis, and where
a list of equal arrays was taken for several inputs. Rows are never dropped to make the counts agree.
"""

from __future__ import annotations

from tensorscope.introspect import instance_dict
from tensorscope.rules.keras_models._run import Run, run_of
from tensorscope.scene import Diagnosis, Operand, Proposal, Scene
from tensorscope.source import edits
from tensorscope.source.edits import IT, NUMPY


def diagnose(scene: Scene) -> Diagnosis | None:
    run = run_of(scene) if scene.says("cardinality", "input(s), but it received", "Unrecognized data type") else None
    if run is None or run.given is None:
        return None
    if run.given.is_sequence and len(instance_dict(run.model).get("_inputs", [None])) == 1:
        return _list_of_samples(run, run.given)
    x, y = run.x, run.y
    if not (x and y and x.ndim and y.ndim) or x.shape[0] == y.shape[0]:
        return None
    proposals = [
        Proposal(
            f"Transpose {data.code}",
            [data.rewrite("transpose")],
            reason=f"{data.code} has its samples along the second axis.",
            precondition=f"{x.code} and {y.code} then both have {other.shape[0]} rows",
        )
        for data, other in ((x, y), (y, x))
        if data.ndim == 2 and data.shape[1] == other.shape[0]
    ]
    return Diagnosis(
        f"{x.code} has {x.shape[0]} samples, but {y.code} has {y.shape[0]}",
        f"Keras pairs inputs and labels along the first axis, and their shapes are {x.shape_text} and {y.shape_text}. "
        "Both must come from the same rows, in the same order.",
        proposals if len(proposals) == 1 else [],
        [x, y],
        {x: [0], y: [0]},
        confidence=45,
    )


def _list_of_samples(run: Run, given: Operand) -> Diagnosis | None:
    members = given.members
    if len(members) < 2 and not (run.x and run.x.is_tensor):
        return None
    lists = [site for site in (given.site, run.call.argument(1, "y")) if site and run.probe.evaluate(site).is_sequence]
    equal = len({member.shape if member.is_tensor else len(member.members) for member in members}) == 1
    convert = Proposal(
        f"Make one array of {given.code}",
        [edits.wrap(site, f"{NUMPY}.array({IT})") for site in lists],
        precondition=f"all {len(members)} members have the same shape",
    )
    return Diagnosis(
        f"{given.code} is a Python list, which Keras reads as one array for each of several inputs",
        f"{run.name.code} has one input, and the list has {len(members)} members. "
        "A batch is a single array with the samples along its first axis.",
        [convert] if equal else [],
        confidence=70,
    )
