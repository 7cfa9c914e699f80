"""The answer: a depth, whether to rewire, and where a model and its task disagree."""

from collections.abc import Callable
from dataclasses import dataclass

from oversmooth_cli.curvature.label_mixing import LabelMixing
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.receptive.localisation import Localisation
from oversmooth_cli.receptive.structure import Structure
from oversmooth_cli.receptive.task import NEGLIGIBLE_GAIN, Probing, Radius
from oversmooth_cli.report import Finding

# Message passing has no trouble with this many hops, or with one more if the ball fits the width.
NEAR_HOPS = 2
# Influence has not arrived if the needed hops have less than this share of it.
FAINT_SHARE = 0.1
# A model has missed what a hop holds if it is this far below the probe, or half of the hop's gain.
MISSED_SCORE = 0.05
LARGE_GAIN = 0.1
SPARE_STEPS = 2


@dataclass(frozen=True)
class Observed:
    """A model's side. `score` is in the probe's metric, and None where it cannot be had."""

    steps: int
    score: float | None
    localisation: Localisation


@dataclass(frozen=True)
class Advice:
    """`command` makes the options of `osm train` into a command for this graph."""

    graph: Graph
    width: int
    structure: Structure
    probing: Probing
    radius: Radius
    mixing: LabelMixing | None
    command: Callable[[str], str]

    @property
    def depth(self) -> int:
        """A step too few loses what that hop holds, and a step too many costs little."""
        radius = self.radius
        return max(radius.high, radius.best_smoothing_depth if radius.smoothing_suffices else 0)

    @property
    def rewiring(self) -> str:
        is_crowded = self.structure.columns["size"].value[self.radius.hops] > self.width
        near = NEAR_HOPS if is_crowded else NEAR_HOPS + 1
        if self.radius.hops <= near:
            return "unlikely"
        return "worth-trying" if self.radius.low > near else "unclear"

    @property
    def is_open_ended(self) -> bool:
        """The last hop that was probed still helps, and there are nodes beyond it."""
        last = len(self.probing.joint.value) - 1
        columns = self.structure.columns
        return bool(self.radius.hops == last and columns["coverage"].value[last] < 1 - 1e-9)

    def conclusion(self) -> str:
        parts = [self._on_radius(), self._on_rings(), self._on_rewiring()]
        compared = " --model mlp" if self.radius.low == 0 else ""
        rewired = "" if self.rewiring == "unlikely" else f" {self._rewirings()}"
        trial = self.command(f"{self._model}{compared} --depth {max(self.depth, 1)}{rewired}")
        return f"{' '.join(filter(None, parts))} Try {trial}."

    def findings(self, model: Observed) -> list[Finding]:
        reaching = self._under_reaching(model) or self._over_squashing(model)
        return list(filter(None, [reaching, self._excess_depth(model)]))

    @property
    def _model(self) -> str:
        if self.graph.task == "graph" and self.radius.rings_interact:
            return "--model gatv2:heads=4"
        if self.graph.task == "graph":
            return "--model gin --readout sum"
        return "--model gcnii" if self.radius.smoothing_suffices else "--model sage"

    @property
    def _cuts_mix(self) -> bool:
        return self.mixing is not None and self.mixing.mixes_classes

    def _rewirings(self) -> str:
        if self.graph.task == "graph":
            return "--rewire none --rewire fully-adjacent"
        # Diffusion shortens paths inside a community, where FoSR would open the cuts between them.
        return "--rewire none --rewire digl" + ("" if self._cuts_mix else " --rewire fosr")

    def _on_radius(self) -> str:
        radius, scores = self.radius, self.probing.joint.value
        span = "" if radius.low == radius.high else f" ({radius.low} to {radius.high} is plausible)"
        use = f"Use {counted(self.depth, 'layer')}" if self.depth else "Use no message passing"
        if self.depth > radius.high:
            use += ", where plain smoothing scores best"
        if radius.hops == 0:
            own = "a node's own features"
            if self.graph.task == "graph":
                own = "a graph's size and pooled features"
            return f"The task needs no hops{span}: {own} score {scores[0]:.2f}. {use}."
        rise = f"a probe rises from {scores[0]:.2f} to {scores[radius.hops]:.2f}"
        if self.is_open_ended:
            return (
                f"The task needs {counted(radius.hops, 'hop')} or more: {rise}, and still rises "
                f"at the last hop measured; raise --depth to see further. {use} at least."
            )
        return f"The task needs {counted(radius.hops, 'hop')}{span}: {rise} and no further. {use}."

    def _on_rings(self) -> str:
        if self.radius.rings_interact:
            return (
                f"The rings matter jointly (a gain of {self.radius.interaction_gain:.2f}), so the "
                "model must combine them, and averaging will not do."
            )
        return "No interaction between the rings was found." if self.radius.hops else ""

    def _on_rewiring(self) -> str:
        hops = self.radius.hops
        if self.rewiring == "unlikely":
            return "Rewiring is unlikely to help: nothing far away needs to be brought closer."
        if self.rewiring == "unclear":
            return "Whether rewiring would help is unclear, because the far hops add so little."
        size = self.structure.columns["size"].value[hops]
        caution = ", but the tightest edges join different classes, so do not widen those"
        return (
            f"Rewiring is worth a trial: what matters lies {hops} hops away, among {size:,.0f} "
            f"nodes{caution if self._cuts_mix else ''}."
        )

    def _under_reaching(self, model: Observed) -> Finding | None:
        need, reach = self.radius.low, model.localisation.reach or 0
        # Rewiring reaches beyond the steps. Steps that fall short of their number are squashing.
        if reach >= need or (reach and model.steps >= need):
            return None
        scores = self.probing.joint.value
        trial = self.command(f"{self._model} --depth {self.depth}")
        return Finding(
            "under-reaching",
            None,
            f"The task needs {counted(self.radius.hops, 'hop')}, and the model hears from {reach}. "
            f"A probe scores {scores[reach]:.2f} there, and {scores[self.radius.hops]:.2f} with "
            "the further hops.",
            f"Add message-passing steps. Try {trial}.",
            {"problem_radius": self.radius.hops, "reach": reach, "steps": model.steps},
        )

    def _over_squashing(self, model: Observed) -> Finding | None:
        need, scores, local = self.radius.low, self.probing.joint.value, model.localisation
        if need < 2:
            return None
        gain = scores[need] - scores[need - 1]
        if model.score is not None and model.score >= scores[need] - max(MISSED_SCORE, gain / 2):
            return None
        share, walk = local.share.value[need:].sum(), local.walk_share[need:].sum()
        ring = self.structure.columns["ring"].value[need]
        if share < FAINT_SHARE:
            cause = "the graph lets little through" if walk < FAINT_SHARE else "the model loses it"
            heard = f"only {share:.1%} of its influence comes from that far, against {walk:.1%} "
            heard += f"of the walk mass: {cause}"
        elif model.score is not None and gain >= LARGE_GAIN and share / ring < FAINT_SHARE:
            heard = f"the influence from that far is spread over {ring:,.0f} nodes, "
            heard += f"{share / ring:.1%} each, in {self.width} channels"
        else:
            return None
        scored = "" if model.score is None else f" It scores {model.score:.2f}"
        scored += f" where a probe scores {scores[need]:.2f}." if scored else ""
        trial = self.command(f"{self._model} --depth {model.steps} {self._rewirings()}")
        return Finding(
            "over-squashing",
            None,
            f"The task needs {need} hops and the model has {counted(model.steps, 'step')}, but "
            f"{heard}.{scored}",
            "Check that training converged. Then shorten the paths or widen the model, rather "
            f"than add steps. Try {trial}.",
            {"hop": need, "influence": share, "walk_share": walk, "score": model.score},
        )

    def _excess_depth(self, model: Observed) -> Finding | None:
        last = len(self.probing.joint.value) - 1
        if model.steps <= self.depth + SPARE_STEPS or self.radius.high == last:
            return None
        # Too few labels, or a model that beats every probe, leave room for what the probes missed.
        joint = self.probing.joint
        if joint.margin[self.radius.hops] > MISSED_SCORE:
            return None
        if (model.score or 0) > (joint.value + joint.margin).max() + NEGLIGIBLE_GAIN:
            return None
        beyond = model.localisation.share.value[self.radius.high + 1 :].sum()
        trial = self.command(f"{self._model} --depth {max(self.depth, 1)},{model.steps}")
        return Finding(
            "excess-depth",
            self.depth + 1,
            f"The model has {model.steps} steps, but from hop {self.radius.high + 1} to hop "
            f"{last}, the last probed, nothing adds to the score. {beyond:.0%} of the model's "
            "influence comes from beyond the hops that do.",
            f"Use fewer steps. Compare with {trial}.",
            {"steps": model.steps, "recommended_depth": self.depth, "influence": beyond},
        )


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
