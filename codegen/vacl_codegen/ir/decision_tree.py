"""A decision tree as it is stored, emitted and checked."""

from collections.abc import Callable, Iterator, Mapping

from msgspec import Struct, field

from vacl_codegen.arrays import Ints
from vacl_codegen.ir.rejector import Rejector


class Leaf(Struct, frozen=True, tag="answer"):
    candidates: tuple[int, ...]  # aspect indices, most probable first


class NextStage(Struct, frozen=True, tag="unsure"):
    stage: int  # index of a later stage


class Split(Struct, frozen=True, tag="split"):
    feature: str
    threshold: int  # or a float, from an IntervalProblem with real intervals; such a tree is never stored
    lower: Node  # taken when the feature is less than the threshold
    upper: Node


Node = Leaf | NextStage | Split


class Stage(Struct, frozen=True):
    kernels: tuple[str, ...]  # to run first; none has run earlier on the path to this stage
    root: Node
    run_rate: float = field(name="share")  # fraction of the frames that reach this stage


class Tree(Struct, frozen=True, omit_defaults=True):
    stages: tuple[Stage, ...]
    rejector: Rejector | None = None  # only `classify` has one; `predict_leaf` and `route_views` do not apply it

    @property
    def kernels(self) -> set[str]:
        kernels = {kernel for stage in self.stages for kernel in stage.kernels}
        return kernels | self.rejector.kernels if self.rejector else kernels

    def get_run_rate(self, kernel: str) -> float:
        """The mean number of runs of `kernel` per frame, in the tree and in its rejector."""
        rejector_stages = self.rejector.stages if self.rejector else ()
        in_rejector = sum(stage.run_rate for stage in rejector_stages if kernel in stage.kernels)
        return sum(stage.run_rate for stage in self.stages if kernel in stage.kernels) + in_rejector

    def list_nodes(self) -> Iterator[Node]:
        for stage in self.stages:
            yield from iterate_nodes(stage.root)

    @property
    def test_count(self) -> int:
        return sum(isinstance(node, Split) for node in self.list_nodes())

    def list_leaves(self) -> list[Leaf]:
        """The distinct leaves in index order. Unambiguous leaves come first, as small indices encode shorter."""
        distinct = {node for node in self.list_nodes() if isinstance(node, Leaf)}
        return sorted(distinct, key=lambda leaf: (len(leaf.candidates), leaf.candidates))

    def predict_leaf(self, values: Mapping[str, int], run: Callable[[str], None] = lambda kernel: None) -> Leaf:
        """Traverses the tree, calling `run` for each kernel on the path so that it can add to `values`."""
        node: Leaf | NextStage = NextStage(0)
        while isinstance(node, NextStage):
            stage = self.stages[node.stage]
            for kernel in stage.kernels:
                run(kernel)
            node = find_leaf(stage.root, values)
        return node

    def route_views(self, column: Callable[[str], Ints], views: Ints) -> Iterator[tuple[Leaf, Ints]]:
        """Each leaf that some of `views` reach, with those views. `column` returns a feature for all views."""
        pending: list[tuple[Node, Ints]] = [(NextStage(0), views)]
        while pending:
            node, views = pending.pop()
            if len(views) == 0:
                continue
            if isinstance(node, Leaf):
                yield node, views
            elif isinstance(node, NextStage):
                pending.append((self.stages[node.stage].root, views))
            else:
                below = column(node.feature)[views] < node.threshold
                pending += [(node.lower, views[below]), (node.upper, views[~below])]


def iterate_nodes(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        if isinstance(node, Split):
            pending += [node.upper, node.lower]


def find_leaf(node: Node, values: Mapping[str, int]) -> Leaf | NextStage:
    while isinstance(node, Split):
        node = node.lower if values[node.feature] < node.threshold else node.upper
    return node
