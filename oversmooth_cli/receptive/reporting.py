"""A measured Field as a Report."""

from collections.abc import Callable, Iterator

from oversmooth_cli.receptive import tables
from oversmooth_cli.receptive.advice import Advice, Observed, counted
from oversmooth_cli.receptive.field import Field
from oversmooth_cli.report import Finding, Report, Row


def report_of(field: Field, command: Callable[[str], str], figures: bool) -> Report:
    """`command` makes the options of `osm train` into a command for this graph."""
    graph, task, local = field.graph, field.task, field.localisation
    advice = None
    if task.probing and task.radius:
        advice = Advice(
            graph, field.width, field.structure, task.probing, task.radius, field.mixing, command
        )
    shown = {"hops": tables.hops_table(field.columns, field.hops)}
    report = Report("receptive-field", {}, _summary(field, advice), shown, notes=[*_notes(field)])
    report.conclusion = advice.conclusion() if advice else f"{_on_growth(field)} {task.reason}"
    if field.node is not None:
        shown["nodes"] = tables.members_table(graph, field.node, field.hops, field.model)
    if local and field.model:
        curvature = field.curvature if local.outliers else None
        shown["influence"] = tables.influence_table(local)
        shown["outliers"] = tables.outliers_table(graph, field.model, local, curvature)
        if local.reach is None and field.node is None:
            report.findings = [_deafness(field)]
        elif advice:
            observed = Observed(field.model.steps, field.model_score, local)
            report.findings = advice.findings(observed)
        if local.reach is not None:
            report.conclusion = (
                f"The model has {counted(field.model.steps, 'step')}, and its influence comes from "
                f"{local.radius.value[0]:.1f} hops away on average. {report.conclusion}"
            )
    if figures:
        metric = task.probing.metric if task.probing else ""
        report.figures = [tables.hops_figure(field.columns, local, metric, graph.name)]
    return report


def _summary(field: Field, advice: Advice | None) -> Row:
    radius, probing = field.task.radius, field.task.probing
    summary: Row = {
        "nodes": field.graph.num_nodes,
        "edges": field.graph.adjacency.num_edges,
        "outgrows_width_at": field.structure.first_hop_above("size", field.width),
        "task": field.task.verdict,
        "probe_chance": probing and probing.chance,
        "problem_radius": radius and radius.hops,
        "problem_radius_low": radius and radius.low,
        "problem_radius_high": radius and radius.high,
        "interaction_gain": radius and radius.interaction_gain,
        "interaction_margin": radius and radius.interaction_margin,
        "rings_interact": radius and radius.rings_interact,
        "best_smoothing_depth": radius and radius.best_smoothing_depth,
        "recommended_depth": advice and advice.depth,
        "rewiring": advice and advice.rewiring,
    }
    if field.model and field.localisation:
        summary["model_steps"] = field.model.steps
        summary["model_score"] = field.model_score
        summary["influence_reach"] = field.localisation.reach
        summary["influence_radius"] = float(field.localisation.radius.value[0])
        summary["influence_radius_margin"] = float(field.localisation.radius.margin[0])
    return summary


def _on_growth(field: Field) -> str:
    columns, outgrown = field.columns, field.structure.first_hop_above("size", field.width)
    who = "a node" if field.node is None else "this node"
    against = f"stays within a width of {field.width}"
    if outgrown is not None:
        against = f"outgrows a width of {field.width} at hop {outgrown}"
    if (shared := field.structure.first_hop_above("overlap", 0.5)) is not None:
        against += f"; from hop {shared} two nodes see mostly the same, so more layers add little"
    return (
        f"In {counted(field.hops, 'hop')} {who} sees {columns['size'].value[-1]:,.0f} nodes, "
        f"{columns['coverage'].value[-1]:.0%} of its graph. The field {against}."
    )


def _deafness(field: Field) -> Finding:
    assert field.model is not None
    is_finite = abs(field.model.matrix.sum()) < float("inf")
    return Finding(
        "dead-network" if is_finite else "non-finite",
        None,
        f"The output's derivative by the features is {'zero' if is_finite else 'not finite'} at "
        "every node measured, so influence is undefined.",
        "Run `osm measure` on this checkpoint to find the layer where the signal is lost.",
    )


def _notes(field: Field) -> Iterator[str]:
    graph, structure, probing = field.graph, field.structure, field.task.probing
    centres = "nodes" if graph.is_root is None else "roots"
    sampled = "each column has a 95% margin in `--table hops`"
    if structure.measured < structure.population:
        yield (
            f"The structure is a mean over {structure.measured:,} of {structure.population:,} "
            f"{centres} (--samples); {sampled}."
        )
    elif structure.columns["overlap"].margin.any():
        yield f"Overlap is a mean over a sample of pairs; {sampled}."
    if not field.is_undirected:
        yield "Hops and walks ignore the direction of arcs."
    if probing:
        kept = (
            "" if field.split is None else f", and none of the {len(field.split.test):,} test ones"
        )
        yield (
            f"probe_score is cross-validated {probing.metric.replace('_', ' ')} on "
            f"{probing.items:,} labelled {graph.task}s{kept}."
        )
        if field.split is not None and 4 * len(field.split.train) < probing.items:
            yield (
                f"The split trains on only {len(field.split.train):,} labels. With so few, a model "
                "that only smooths (gcnii, appnp) can gain from more layers than the probes do."
            )
    yield from field.task.notes
    if field.mixing:
        yield field.mixing.sentence
    if field.model and (local := field.localisation):
        yield from field.model.notes
        if (count := len(field.model.centres)) < structure.population:
            yield f"Influence is exact for each of {count:,} sampled {centres} (--samples)."
        if local.deaf and local.reach is not None:
            yield f"{local.deaf:,} of the {centres} have no finite influence, and are left out."
        if local.unconnected > 0:
            yield f"{local.unconnected:.1%} of the influence comes from nodes that no path reaches."
        yield (
            "jacobian_bound is that of Di Giovanni et al.: a limit for a plain GCN, and only a "
            "yardstick for other models."
        )
