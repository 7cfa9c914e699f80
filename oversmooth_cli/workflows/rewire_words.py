"""The notes and the conclusion of the report of `osm rewire`."""

import math
import shlex
from collections.abc import Iterator

from oversmooth_cli.curvature.label_mixing import LabelMixing
from oversmooth_cli.curvature.laplacian import Estimate
from oversmooth_cli.report import Row
from oversmooth_cli.rewiring.survey import Change, Survey
from oversmooth_cli.workflows.rewire_tables import mixing_share, negative_share

# A smaller relative change is called none.
NEGLIGIBLE = 1e-3


def notes(before: Survey, change: Change | None) -> list[str]:
    found = list(_accuracy(before, "At this size: "))
    if before.connectivity.components > 1:
        found.append(
            "The spectral gap is the largest component's. Resistance, commute times and the "
            "diameter count connected pairs only."
        )
    graph = change.after.graph if change else before.graph
    if graph.alternate_edge_index is not None:
        found.append("Steps alternate between two sets of edges, which are measured together.")
    if graph.propagates_weights:
        found.append("Built-in models use the arcs' weights. The figures here ignore them.")
    if before.graph.fully_adjacent_last:
        found.append("The last step is fully adjacent. The figures are for the other steps.")
    if change and not change.after.values:
        found.append(
            "The figures after are for the last step, which joins every pair without listing "
            "them. The other steps keep their edges."
        )
    if change:
        found += _accuracy(change.after, "After rewiring: ")
    return list(dict.fromkeys(found))


def _accuracy(survey: Survey, prefix: str) -> Iterator[str]:
    figures, parts = survey.connectivity, []
    if figures.total_resistance.error:
        parts.append("total resistance and mean commute time are estimates (± one standard error)")
    if figures.spectral_gap.error:
        parts.append(f"the spectral gap may be up to {figures.spectral_gap.error:.1e} too high")
    if figures.diameter_at_most > figures.diameter:
        parts.append(
            f"the diameter is {figures.diameter} or more, up to {figures.diameter_at_most}"
        )
    if parts:
        yield f"{prefix}{'; '.join(parts)}."
    for measure in survey.values.values():
        if measure.error is not None:
            yield f"{measure.label} {measure.accuracy}"


def conclusion(
    before: Survey, change: Change | None, mixing: LabelMixing | None, method: str | None
) -> str:
    sentences = [_tightest(before), mixing.sentence if mixing else ""]
    if change and method:
        sentences[:1] = [_edits(change, method), _effect(before, change)]
        sentences.append(_added_mixing(before, change))
    return " ".join(filter(None, sentences))


def next_command(before: Survey, change: Change | None, settings: Row) -> str:
    source = " ".join(
        f"--{key} {shlex.quote(str(settings[key]))}"
        for key in ("graph", "features", "labels", "data-dir", "seed")
        if settings.get(key)
    )
    if change is None:
        return f" To see what rewiring would change: `osm rewire {source} --method fosr`"
    if before.graph.labels is None or change.after is before:
        return ""
    both = f"--rewire none --rewire {shlex.quote(settings['method'])}"
    return f" To see whether a model gains: `osm train {source} {both}`"


def _tightest(survey: Survey) -> str:
    ranking, edge = survey.ranking, survey.tightest(1)[0]
    u, v = survey.graph.names_of(survey.adjacency.edges[:, edge])
    value = f"{ranking.label}: {ranking.values[edge]:.3g}"
    if ranking.values.max() - ranking.values.min() < 1e-10:
        return f"No edge is tighter than another. {value} on each."
    sentence = f"The tightest edge joins {u} and {v}. {value} there"
    if ranking.high_is_bad:
        return f"{sentence}."
    negative = round(negative_share(ranking.values) * len(ranking.values))
    return f"{sentence}, and negative on {negative:,} of the {len(ranking.values):,} edges."


def _edits(change: Change, method: str) -> str:
    added = f"{change.num_added:,} edge{'s' * (change.num_added != 1)}"
    return f"{method.partition(':')[0]} added {added} and removed {change.removed.shape[1]:,}."


def _effect(before: Survey, change: Change) -> str:
    old, new = before.connectivity, change.after.connectivity
    if not new.edges:
        return "No edge is left."
    if new.components != old.components:
        return (
            f"The components went from {old.components:,} to {new.components:,}, so the figures "
            "before and after are over different pairs of nodes and do not compare."
        )
    gap = _trend(old.spectral_gap, new.spectral_gap)
    resistance = _trend(old.total_resistance, new.total_resistance)
    return (
        f"The spectral gap {_told(old.spectral_gap, new.spectral_gap, gap)} and total resistance "
        f"{_told(old.total_resistance, new.total_resistance, resistance)}: "
        f"{_verdict(gap, -resistance)}."
    )


def _trend(old: Estimate, new: Estimate) -> int:
    least = max(NEGLIGIBLE * old.value, 2 * math.hypot(old.error, new.error))
    return int(new.value - old.value > least) - int(old.value - new.value > least)


def _told(old: Estimate, new: Estimate, trend: int) -> str:
    if not trend:
        return "did not change beyond its error" if old.error or new.error else "hardly changed"
    ratio = new.value / old.value
    if ratio >= 2:
        return f"rose {ratio:,.1f}-fold"
    return f"{'rose' if trend > 0 else 'fell'} by {abs(ratio - 1):.1%}"


def _verdict(*gains: int) -> str:
    if min(gains) < 0:
        return "a mixed result" if max(gains) > 0 else "the graph as a whole is less well connected"
    return f"the graph as a whole is {'better' if max(gains) else 'no better'} connected"


def _added_mixing(before: Survey, change: Change) -> str:
    added = mixing_share(change.after.graph, change.added)
    given = mixing_share(before.graph, before.adjacency.edges)
    if added is None or given is None:
        return ""
    return (
        f"Of the added edges, {added:.0%} join different classes; of the given ones, {given:.0%}."
    )
