"""Grows, prunes and reads regression trees, without allocating.

A tree is two arrays. `link` holds a node's first child (the second follows it) above the bits of its input, or 0
for a leaf. `value` holds its threshold, or a leaf's prediction.
"""

from typing import Any, NamedTuple

import numpy as np

from ozonelab.models.native import tree_split as split
from ozonelab.models.native import tree_state as state
from ozonelab.models.native.simd import advance, inlined, keep_rolled, kernel, pointer, where
from ozonelab.models.native.tree_state import Data, Rules, Scratch, Walk

MIN_VARIANCE_SHARE = 1e-3  # of the root's: WEKA's stopping rule


class Units(NamedTuple):
    """How a tree's fixed-point sums map to the target."""

    centre: float
    deviation: float
    mass: float  # standard deviations per step of a mass
    square: float  # variances per step of a square


@inlined
def _mix(key: int, index: int) -> Any:
    """SplitMix64. Every member, tree and node has its own key, so skipping one changes no other."""
    z = np.uint64(key) + np.uint64(index + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(z ^ (z >> np.uint64(31)))


@inlined
def _draw(key: int, index: int, limit: int) -> int:
    return ((_mix(key, index) & 0xFFFFFFFF) * limit) >> 32


@inlined
def _plant(rules: Rules, data: Data, s: Scratch, key: int, count: int) -> tuple[int, int, int, Units]:
    """Weigh a tree's rows, from the first `count` of the bag. Returns the root's size, mass and square."""
    bag, weights, rows, target = pointer(s.bag), pointer(s.weights), pointer(s.rows), pointer(data.target)
    for row in range(len(data.target)):
        weights[row] = 0
    for i in range(count):
        keep_rolled()
        weights[bag[_draw(key, i, count) if rules.bootstrap else i]] += 1
    size, centre, variance = 0, 0.0, 0.0
    for row in range(len(data.target)):
        keep_rolled()
        rows[size] = row
        size += weights[row] > 0
        centre += weights[row] * target[row]
    centre /= count
    for i in range(size):
        keep_rolled()
        variance += weights[rows[i]] * (target[rows[i]] - centre) ** 2
    # Standardised, neither the targets nor their squares sum to more than `count`, so no sum can overflow.
    steps = (1 << min(52, 62 - rules.weight_bits)) / count
    units = Units(centre, np.sqrt(variance / count), 1 / steps, count / 2.0**60)
    factor, mass, square = 1 / units.deviation if variance else 0.0, 0, 0
    for i in range(size):
        keep_rolled()
        row, sums = rows[i], advance(pointer(s.sums), 2 * rows[i])
        standard = (target[row] - centre) * factor
        sums[0] = weights[row] * ((np.int64(standard * steps) << rules.weight_bits) + 1)
        sums[1] = weights[row] * np.int64(standard * standard * (2.0**60 / count))
        mass, square = mass + sums[0], square + sums[1]
    return size, mass, square, units


@inlined
def _judge(rules: Rules, units: Units, depth: int, size: int, mass: int, square: int) -> tuple[float, int, bool]:
    """A node's mean and weight, and whether to try a split."""
    weight = mass & ((1 << rules.weight_bits) - 1)
    mean = units.mass * (mass >> rules.weight_bits) / weight
    varies = units.square * square > weight * (mean * mean + MIN_VARIANCE_SHARE)
    splits = varies & (size > 1) & (weight >= 2 * rules.min_leaf) & (depth < rules.max_depth)
    return units.centre + units.deviation * mean, weight, splits


@inlined
def _push(s: Scratch, top: int, wanted: bool, fields: tuple) -> int:
    """Write a task on top of the stack, and keep it if it is wanted: this needs no branch."""
    task = s.tasks[np.uint64(top)]
    task.index, task.depth, task.key, task.start, task.size, task.first_query, task.queries, task.mass, task.square = (
        fields
    )
    return top + wanted


@inlined
def _partition(data: Data, s: Scratch, rows: Any, spare: Any, size: int, column: int, cut: int) -> tuple:
    """Keep the rows up to the cut in front, and move the others to the back of `spare`.

    Returns the left's size, mass and square, and the threshold.
    """
    codes, levels = advance(pointer(data.codes), column), advance(pointer(data.levels), column * len(data.target))
    left, mass, square, gap = 0, 0, 0, np.uint64(1 << 32)
    for i in range(size):
        keep_rolled()
        rows[left] = spare[size - 1 - i + left] = row = rows[i]
        beyond = codes[row * data.codes.shape[1]] - cut - 1
        goes_left = beyond >> 63  # all ones or all zeros
        left -= goes_left
        mass += pointer(s.sums)[2 * row] & goes_left
        square += pointer(s.sums)[2 * row + 1] & goes_left
        gap = min(gap, np.uint64(beyond))
    below, above = levels[cut], levels[cut + 1 + np.int64(gap)]
    middle = below / 2 + above / 2
    return left, mass, square, where(middle < above, middle, below)


@inlined
def _route(walk: Walk, first: int, count: int, column: int, threshold: float, child_values: Any) -> int:
    """Send a node's query rows to its children, the left's in front. Returns how many these are."""
    rows, left = advance(pointer(walk.rows), first), 0
    for i in range(count):
        keep_rolled()
        row = rows[i]
        goes_right = int(pointer(walk.inputs)[row * walk.inputs.shape[1] + column] > threshold)
        pointer(walk.reached)[row] = child_values[goes_right]
        rows[i], rows[left] = rows[left], row
        left += 1 - goes_right
    return left


@inlined
def _restart(walk: Walk, root_value: float) -> int:
    """Add the last tree's predictions to the totals, and put all query rows at the root."""
    for row in range(len(walk.rows)):
        pointer(walk.totals)[row] += pointer(walk.reached)[row]
        pointer(walk.rows)[row], pointer(walk.nodes)[row], pointer(walk.reached)[row] = row, 0, root_value
    return len(walk.rows)


@inlined
def _grow(
    rules: Rules, data: Data, s: Scratch, walk: Walk, link: Any, value: Any, gains: Any, key: int, count: int
) -> int:
    """Grow a tree depth first: with query rows, only the nodes that they reach. Returns the number of nodes."""
    size, mass, square, units = _plant(rules, data, s, _mix(key, 0), count)
    value[0], s.nodes[0].weight, splits = _judge(rules, units, 0, size, mass, square)
    link[0], s.nodes[0].mean, queries = 0, value[0], _restart(walk, value[0])
    top = _push(s, 0, splits, (0, 0, _mix(key, 1), 0, size, 0, queries, mass, square))
    whole, half, child = queries == 0, len(s.rows) // 2, 1
    while top:
        top -= 1
        task = s.tasks[np.uint64(top)]
        start, size, first_query, depth, key = (
            task.start,
            task.size,
            task.first_query,
            task.depth + 1,
            _mix(task.key, 0),
        )
        rows, spare = advance(pointer(s.rows), start), where(start < half, start + half, start - half)
        column, cut = split.best_split(rules, data, s, rows, size, task.mass, key)
        if column < 0:
            continue
        left, mass, square, threshold = _partition(data, s, rows, advance(pointer(s.rows), spare), size, column, cut)
        right, right_mass, right_square = size - left, task.mass - mass, task.square - square
        mean, weight, splits = _judge(rules, units, depth, left, mass, square)
        right_mean, right_weight, right_splits = _judge(rules, units, depth, right, right_mass, right_square)
        link[task.index], value[task.index] = child << rules.input_bits | column, threshold
        link[child], link[child + 1], value[child], value[child + 1] = 0, 0, mean, right_mean
        pointer(gains)[column] += (mean - right_mean) ** 2 * weight * right_weight / (weight + right_weight)
        if rules.prune:
            s.nodes[child].mean, s.nodes[child + 1].mean = mean, right_mean
            s.nodes[child].weight, s.nodes[child + 1].weight = weight, right_weight

        queries = _route(walk, first_query, task.queries, column, threshold, advance(value, child))
        right_queries = task.queries - queries
        right_task = child + 1, depth, ~key, spare + left, right, first_query + queries, right_queries
        top = _push(s, top, right_splits & (whole | (right_queries > 0)), (*right_task, right_mass, right_square))
        left_task = child, depth, key, start, left, first_query, queries
        top = _push(s, top, splits & (whole | (queries > 0)), (*left_task, mass, square))
        child += 2
    return child


@inlined
def _prune(rules: Rules, data: Data, nodes: Any, link: Any, value: Any, node_count: int, held_out: Any) -> int:
    """Cut the splits that do not lower the held-out rows' error, refit the leaves on all rows, and close the gaps."""
    bits, low = rules.input_bits, (1 << rules.input_bits) - 1
    for index in range(node_count):
        keep_rolled()
        nodes[index].error, nodes[index].residuals, nodes[index].place = 0.0, 0.0, index == 0
    for row in held_out:
        index = 0
        while True:
            node, column = nodes[index], link[index] & low
            residual = data.target[row] - node.mean
            node.error += residual * residual
            node.residuals += residual
            node.weight += 1
            if link[index] == 0:
                break
            index = (link[index] >> bits) + (data.levels[column, data.codes[row, column]] > value[index])
    for index in range(node_count - 1, -1, -1):
        node, child = nodes[index], link[index] >> bits
        if child and nodes[child].error + nodes[child + 1].error < node.error:
            node.error = nodes[child].error + nodes[child + 1].error
        else:
            link[index], value[index] = 0, node.mean + node.residuals / node.weight
    kept = 0
    for index in range(node_count):  # a place counts from 1, and is 0 below a cut
        node, child = nodes[index], link[index] >> bits
        if node.place:
            kept += 1
            node.place = kept
            if child:
                nodes[child].place = nodes[child + 1].place = 1
    for index in range(node_count):
        node, first = nodes[index], nodes[link[index] >> bits]
        if node.place:
            link[node.place - 1], value[node.place - 1] = (first.place - 1) << bits | link[index] & low, value[index]
    return kept


@kernel(split, state)
def grow_trees(
    rules: Rules, data: Data, s: Scratch, walk: Walk, first: int, ends: Any, links: Any, values: Any, gains: Any
) -> None:
    """Grow `len(ends)` trees from number `first` on. Keep them, or with query rows only add up their predictions."""
    bag, row_count, start = pointer(s.bag), len(data.target), 0
    bag_rows = rules.bag_rows or row_count
    growing_rows = bag_rows - bag_rows // 3 if rules.prune else bag_rows
    for turn in range(len(ends)):
        member, tree = divmod(first + turn, rules.trees)
        key = _mix(_mix(rules.seed, 0), member)
        if tree == 0 or turn == 0:
            for i in range(bag_rows):
                bag[i] = _draw(_mix(key, 0), i, row_count) if rules.bag_rows else i
            for i in range(bag_rows - 1, growing_rows - 1, -1):  # random rows to the back, to prune with
                other = _draw(_mix(key, 1), i, i + 1)
                bag[i], bag[other] = bag[other], bag[i]
        link, value = advance(pointer(links), start), advance(pointer(values), start)
        size = _grow(rules, data, s, walk, link, value, gains, _mix(key, 2 + tree), growing_rows)
        if growing_rows < bag_rows:
            size = _prune(rules, data, s.nodes, link, value, size, s.bag[growing_rows:bag_rows])
        ends[turn] = start = 0 if len(walk.rows) else start + size
    _restart(walk, 0.0)


@kernel(state)
def add_predictions(walk: Walk, starts: Any, links: Any, values: Any, input_bits: int) -> None:
    """Add to the walk's totals the predictions of the trees that begin at `starts`."""
    inputs, rows, nodes, reached = pointer(walk.inputs), pointer(walk.rows), pointer(walk.nodes), pointer(walk.reached)
    for start in starts:
        link, value, active = advance(pointer(links), start), advance(pointer(values), start), _restart(walk, 0.0)
        while active:  # all rows go down one level at a time, which needs no branch
            kept = 0
            for i in range(active):
                row, step, threshold = rows[i], link[nodes[i]], value[nodes[i]]
                goes_right = inputs[row * walk.inputs.shape[1] + (step & ((1 << input_bits) - 1))] > threshold
                reached[row], rows[kept], nodes[kept] = threshold, row, (step >> input_bits) + goes_right
                kept += step != 0
            active = kept
    _restart(walk, 0.0)
