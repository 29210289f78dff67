"""Grows regression trees with exact splits, without sorting or allocating.

A row's weight and its weighted target, in fixed point, share one integer, its *mass*: one addition sums both, and no
sum depends on the order of the rows.

A tree is two arrays. `link` holds a node's first child (the second follows it) above the bits of its input, or 0
for a leaf. `value` holds its threshold, or a leaf's prediction.
"""

from typing import Any

import numpy as np

from ozonelab.models import simd
from ozonelab.models.simd import advance, inlined, kernel, load, pointer, splat, store, to_float, where
from ozonelab.models.trees.state import LANES, Data, Rules, Scratch, Walk

SMALL_NODE = 32  # up to here, comparing all pairs of rows beats a histogram
MIN_VARIANCE_SHARE = 1e-3  # of the root's: WEKA's stopping rule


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
def _better(best: Any, left: Any, cuts: Any, total: int, rules: Rules) -> Any:
    """Score eight cuts from the masses on their left. A score is the gain, with the cut in its lowest bits."""
    bits, right = rules.weight_bits, splat(total) - left
    low = (1 << bits) - 1
    left_weight, right_weight = to_float(left & low), to_float(right & low)
    contrast = to_float(left >> bits) * right_weight - to_float(right >> bits) * left_weight
    score = (simd.bits_of(contrast * contrast / (left_weight * right_weight)) | low) - cuts
    return where((left_weight >= rules.min_leaf) & (right_weight >= rules.min_leaf) & (score > best), score, best)


@inlined
def _best_score(rules: Rules, s: Scratch, codes: Any, level_count: int, rows: Any, size: int, total: int) -> int:
    """Of one input in one node. Ties go to the lowest cut, so a code that the node does not hold never wins."""
    masses, bins, best = pointer(s.masses), pointer(s.bins), splat(0)
    if size <= SMALL_NODE:
        for block in range(0, size, LANES):
            cuts, left = simd.gather(codes, advance(rows, block)), splat(0)
            for i in range(size):
                left = where(cuts >= codes[rows[i]], left + masses[rows[i]], left)
            best = _better(best, left, cuts, total, rules)
        return simd.largest(best)

    bin_codes, bin_count = pointer(s.ramp), level_count
    if level_count <= 4 * size:
        for i in range(size):
            bins[codes[rows[i]]] += masses[rows[i]]
    else:  # most codes are absent: a bit set ranks the others
        bin_codes, bin_count = pointer(s.bin_codes), 0
        words, before, word_count = pointer(s.words), pointer(s.words_before), (level_count + 63) >> 6
        for i in range(size):
            code = np.int64(codes[rows[i]])
            words[code >> 6] |= 1 << (code & 63)
        for word in range(word_count):
            before[word] = bin_count
            bin_count += simd.count_ones(words[word])
        for i in range(size):
            code = np.int64(codes[rows[i]])
            rank = before[code >> 6] + simd.count_ones(words[code >> 6] & ((1 << (code & 63)) - 1))
            bins[rank] += masses[rows[i]]
            bin_codes[rank] = code
        for word in range(0, word_count, LANES):
            store(words, word, splat(0))
    carry = splat(0)
    for block in range(0, bin_count, LANES):
        sums = simd.running_sum(load(bins, block))
        store(bins, block, splat(0))
        best = _better(best, sums + carry, load(bin_codes, block), total, rules)
        carry = carry + simd.last(sums)
    return simd.largest(best)


@inlined
def _choose_split(rules: Rules, data: Data, s: Scratch, rows: Any, size: int, total: int, key: int) -> tuple[int, int]:
    """The best input and cut of those drawn, or input -1. As in WEKA, drawing goes on until one has a gain."""
    inputs, picks, (input_count, row_count) = pointer(s.inputs), pointer(s.picks), data.codes.shape
    low = (1 << rules.weight_bits) - 1
    enough = where(size == 2, 1, rules.inputs_per_split)  # every split of two rows is the same
    best, chosen, drawn = low, -1, 0
    while drawn < input_count and (drawn < enough or chosen < 0):
        picks[drawn] = pick = drawn + _draw(key, 2 + drawn, input_count - drawn)
        column = inputs[pick]
        inputs[pick] = inputs[drawn]
        drawn += 1
        codes = advance(pointer(data.codes), column * row_count)
        score = _best_score(rules, s, codes, pointer(data.level_counts)[column], rows, size, total)
        chosen, best = where(score > best | low, column, chosen), where(score > best | low, score, best)
    for i in range(drawn):
        inputs[picks[i]] = picks[i]
    return chosen, low - (best & low)


@inlined
def _partition(codes: Any, levels: Any, rows: Any, size: int, cut: int) -> tuple[int, float]:
    """Move the rows up to the cut to the front. Returns their number and the threshold."""
    left, above = 0, 1 << 32
    for i in range(size):
        row = rows[i]
        code = np.int64(codes[row])
        rows[i], rows[left] = rows[left], row
        left += code <= cut
        above = min(above, where(code <= cut, 1 << 32, code))
    middle = levels[cut] / 2 + levels[above] / 2
    return left, where(middle < levels[above], middle, levels[cut])


@inlined
def _plant(rules: Rules, data: Data, s: Scratch, key: int, count: int) -> tuple[int, float, float]:
    """Weigh a tree's rows, from the first `count` of the bag. Returns how many are distinct, their mean and variance."""
    bag, weights, rows, target = pointer(s.bag), pointer(s.weights), pointer(s.rows), pointer(data.target)
    for row in range(len(data.target)):
        weights[row] = 0
    for i in range(count):
        weights[bag[_draw(key, i, count) if rules.bootstrap else i]] += 1
    size = 0
    for row in range(len(data.target)):
        rows[size] = row
        size += weights[row] > 0
    mean = variance = 0.0
    for i in range(size):
        mean += weights[rows[i]] * target[rows[i]]
    mean /= count
    for i in range(size):
        variance += weights[rows[i]] * (target[rows[i]] - mean) ** 2
    variance /= count
    # No sum of weighted deviations exceeds count × the standard deviation.
    scale = (1 << min(52, 62 - rules.weight_bits)) / (count * np.sqrt(variance)) if variance > 0 else 0.0
    for i in range(size):
        row = rows[i]
        pointer(s.masses)[row] = weights[row] * ((np.int64((target[row] - mean) * scale) << rules.weight_bits) + 1)
    return size, mean, variance


@inlined
def _descend(walk: Walk, active: int, link: Any, value: Any, input_bits: int) -> int:
    """Move the active rows one level down. Returns how many were not at a leaf."""
    inputs, rows, nodes, reached = pointer(walk.inputs), pointer(walk.rows), pointer(walk.nodes), pointer(walk.reached)
    kept = 0
    for i in range(active):
        row, node = rows[i], nodes[i]
        step = np.int64(link[node])
        reached[row] = threshold = value[node]
        goes_right = inputs[row * walk.inputs.shape[1] + (step & ((1 << input_bits) - 1))] > threshold
        rows[kept], nodes[kept] = row, (step >> input_bits) + goes_right
        kept += step != 0
    return kept


@inlined
def _restart(walk: Walk) -> int:
    """Add the last tree's predictions to the totals, and put all rows at the root."""
    for row in range(len(walk.rows)):
        pointer(walk.totals)[row] += pointer(walk.reached)[row]
        pointer(walk.rows)[row], pointer(walk.nodes)[row], pointer(walk.reached)[row] = row, 0, 0.0
    return len(walk.rows)


@inlined
def _grow(
    rules: Rules, data: Data, s: Scratch, walk: Walk, link: Any, value: Any, gains: Any, key: int, count: int
) -> int:
    """Grow a tree level by level: with query rows, only the nodes that they reach. Returns the number of nodes."""
    nodes, frontier, target = s.nodes, pointer(s.frontier), pointer(data.target)
    weights, masses, row_count = pointer(s.weights), pointer(s.masses), len(data.target)
    root_size, centre, variance = _plant(rules, data, s, _mix(key, 0), count)
    nodes[0].start, nodes[0].size, nodes[0].key = 0, root_size, _mix(key, 1)
    active = _restart(walk)
    frontier[0], waiting, node_count, depth = 0, 1, 1, 0
    while waiting:
        level_start = node_count
        for turn in range(waiting):
            index = frontier[turn]
            node = nodes[index]
            rows, size = advance(pointer(s.rows), node.start), node.size
            total, first, second = 0, 0.0, 0.0
            for i in range(size):
                deviation = target[rows[i]] - centre
                total += masses[rows[i]]
                first += weights[rows[i]] * deviation
                second += weights[rows[i]] * deviation * deviation
            node.weight = weight = total & ((1 << rules.weight_bits) - 1)
            node.mean = value[index] = where(size == 1, target[rows[0]], centre + first / weight)
            link[index] = 0
            varies = second - first * first / weight > MIN_VARIANCE_SHARE * variance * weight
            if size == 1 or not varies or weight < 2 * rules.min_leaf or depth == rules.max_depth:
                continue
            column, cut = _choose_split(rules, data, s, rows, size, total, node.key)
            if column < 0:
                continue
            codes, levels = (
                advance(pointer(data.codes), column * row_count),
                advance(pointer(data.levels), column * row_count),
            )
            left, value[index] = _partition(codes, levels, rows, size, cut)
            link[index] = node_count << rules.input_bits | column
            for side in range(2):
                child = nodes[node_count + side]
                child.start, child.size = node.start + side * left, size - left if side else left
                child.key, child.wanted = _mix(node.key, side), len(walk.rows) == 0
            node_count += 2
        active = _descend(walk, active, link, value, rules.input_bits)
        for i in range(active):
            nodes[pointer(walk.nodes)[i]].wanted = 1
        waiting, depth = 0, depth + 1
        for index in range(level_start, node_count):
            frontier[waiting] = index
            waiting += nodes[index].wanted
    if len(walk.rows) == 0:
        for index in range(node_count):
            if link[index]:
                one, other = nodes[link[index] >> rules.input_bits], nodes[(link[index] >> rules.input_bits) + 1]
                gain = (one.mean - other.mean) ** 2 * one.weight * other.weight / nodes[index].weight
                gains[link[index] & ((1 << rules.input_bits) - 1)] += gain
    return node_count


@inlined
def _prune(rules: Rules, data: Data, nodes: Any, link: Any, value: Any, node_count: int, held_out: Any) -> int:
    """Cut the splits that do not lower the held-out rows' error, and refit the leaves on all rows."""
    bits = rules.input_bits
    for index in range(node_count):
        node = nodes[index]
        node.error, node.total, node.wanted = 0.0, 0.0, index == 0
    for row in held_out:
        index = 0
        while True:
            node, column = nodes[index], link[index] & ((1 << bits) - 1)
            residual = data.target[row] - node.mean
            node.error += residual * residual
            node.total += residual
            node.weight += 1
            if link[index] == 0:
                break
            index = (link[index] >> bits) + (data.levels[column, data.codes[column, row]] > value[index])
    for index in range(node_count - 1, -1, -1):
        node, child = nodes[index], link[index] >> bits
        if child and nodes[child].error + nodes[child + 1].error < node.error:
            node.error = nodes[child].error + nodes[child + 1].error
        else:
            link[index], value[index] = 0, node.mean + node.total / node.weight
    kept, next_child = 0, 1
    for index in range(node_count):
        if nodes[index].wanted:
            child, column = link[index] >> bits, link[index] & ((1 << bits) - 1)
            link[kept], value[kept] = next_child << bits | column if child else 0, value[index]
            kept += 1
            if child:
                nodes[child].wanted = nodes[child + 1].wanted = 1
                next_child += 2
    return kept


@kernel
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
            for i in range(bag_rows - 1, growing_rows - 1, -1):
                other = _draw(_mix(key, 1), i, i + 1)
                bag[i], bag[other] = bag[other], bag[i]
        link, value = advance(pointer(links), start), advance(pointer(values), start)
        size = _grow(rules, data, s, walk, link, value, gains, _mix(key, 2 + tree), growing_rows)
        if growing_rows < bag_rows:
            size = _prune(rules, data, s.nodes, link, value, size, s.bag[growing_rows:bag_rows])
        ends[turn] = start = 0 if len(walk.rows) else start + size
    _restart(walk)


@kernel
def add_predictions(walk: Walk, starts: Any, links: Any, values: Any, input_bits: int) -> None:
    """Add to the walk's totals the predictions of the trees that begin at `starts`."""
    for start in starts:
        active = _restart(walk)
        while active:
            active = _descend(walk, active, advance(pointer(links), start), advance(pointer(values), start), input_bits)
    _restart(walk)
