"""Finds a node's exact best split without sorting its rows.

A row's weight (in the low bits) and its weighted target (in fixed point) share one integer, its *mass*. One addition
sums both, and no sum depends on the order of the rows or on the processor.

A *score* is a split's gain with its lowest bits replaced by the input's turn and the cut, both inverted. The largest
score thus names the best split, and a tie goes to the input drawn first and to the lowest cut.
"""

from typing import Any

import numpy as np

from ozonelab.models.native import simd
from ozonelab.models.native.simd import advance, inlined, keep_rolled, load, pointer, splat, store, to_float, where
from ozonelab.models.native.tree_state import LANES, Data, Rules, Scratch

SMALL_NODE = 32  # rows up to which comparing all pairs beats a histogram; more if the input has very many levels
DENSE_LEVELS = 4  # levels per row up to which it is cheaper to scan empty bins than to avoid them


@inlined
def _better(rules: Rules, best: Any, left: Any, labels: Any, mass: int) -> Any:
    """Score eight cuts from the masses on their left."""
    bits, low = rules.weight_bits, (1 << rules.weight_bits) - 1
    weight, left_weight = mass & low, to_float(left & low)
    balance = left_weight * (splat(np.float64(weight)) - left_weight)
    contrast = to_float(left >> bits) * weight - left_weight * (mass >> bits)
    score = (simd.bits_of(contrast * contrast / balance) | (1 << bits + rules.input_bits) - 1) - labels
    return where((balance >= rules.min_leaf * (weight - rules.min_leaf)) & (score > best), score, best)


@inlined
def _mass_up_to(s: Scratch, size: int, cuts: Any) -> Any:
    """The mass left of eight cuts, by comparing every row with each."""
    masses, codes = pointer(s.node_masses), pointer(s.node_codes)
    even = odd = splat(0)
    for block in range(0, size, LANES):
        keep_rolled()
        for i in range(0, LANES, 2):
            even = where(cuts >= codes[block + i], even + masses[block + i], even)
            odd = where(cuts >= codes[block + i + 1], odd + masses[block + i + 1], odd)
    return even + odd


@inlined
def _fill_sparse_bins(s: Scratch, codes: Any, stride: int, rows: Any, size: int, level_count: int) -> int:
    """One bin for each code that the node holds, in order: a bit set ranks them. Returns the number of bins."""
    words, before, own = pointer(s.words), pointer(s.bins_before), pointer(s.node_codes)
    word_count, bin_count = (level_count + 63) >> 6, 0
    for i in range(size):
        keep_rolled()
        own[i] = codes[rows[i] * stride]
        words[own[i] >> 6] |= 1 << (own[i] & 63)
    for word in range(word_count):
        keep_rolled()
        before[word] = bin_count
        bin_count += simd.count_ones(words[word])
    for i in range(size):
        keep_rolled()
        code = own[i]
        rank = before[code >> 6] + simd.count_ones(words[code >> 6] & ((1 << (code & 63)) - 1))
        pointer(s.bins)[rank] += pointer(s.node_masses)[i]
        pointer(s.bin_codes)[rank] = code
    for word in range(0, word_count, LANES):
        keep_rolled()
        store(words, word, splat(0))
    return bin_count


@inlined
def _try_input(
    rules: Rules, data: Data, s: Scratch, rows: Any, size: int, mass: int, column: int, tag: int, best: Any
) -> Any:
    """Raise the best scores by one input's. A cut at a code that the node lacks ties with a lower one, and loses."""
    codes, stride = advance(pointer(data.codes), column), data.codes.shape[1]
    level_count, bins = pointer(data.level_counts)[column], pointer(s.bins)
    if size * (size - SMALL_NODE) <= level_count >> 2:
        for block in range(0, size, LANES):
            keep_rolled()
            store(pointer(s.node_codes), block, simd.gather(codes, advance(rows, block), stride))
        for block in range(0, size, LANES):
            keep_rolled()
            cuts = load(pointer(s.node_codes), block)
            best = _better(rules, best, _mass_up_to(s, size, cuts), cuts + tag, mass)
        return best

    if level_count <= DENSE_LEVELS * size:
        bin_codes, bin_count = pointer(s.ramp), level_count
        for i in range(size):
            keep_rolled()
            bins[codes[rows[i] * stride]] += pointer(s.node_masses)[i]
    else:
        bin_codes, bin_count = pointer(s.bin_codes), _fill_sparse_bins(s, codes, stride, rows, size, level_count)
    carry = splat(0)
    for block in range(0, bin_count, LANES):
        keep_rolled()
        sums = simd.running_sum(load(bins, block))
        store(bins, block, splat(0))
        best = _better(rules, best, sums + carry, load(bin_codes, block) + tag, mass)
        carry = carry + simd.last(sums)
    return best


@inlined
def best_split(rules: Rules, data: Data, s: Scratch, rows: Any, size: int, mass: int, key: int) -> tuple[int, int]:
    """The input (-1 for none) and the highest code on the left. As in WEKA, inputs are drawn until one has a gain."""
    inputs, picks, input_count = pointer(s.inputs), pointer(s.picks), data.codes.shape[1]
    bits, label_mask = rules.weight_bits, (1 << rules.weight_bits + rules.input_bits) - 1
    pair = size == 2 and rules.min_leaf == 1  # any input that parts two rows is as good as another
    for block in range(0, 0 if pair else size, LANES):
        keep_rolled()
        inside = splat(size - block) > load(pointer(s.ramp), 0)
        store(pointer(s.node_masses), block, where(inside, simd.gather(pointer(s.sums), advance(rows, block), 2), 0))
    best, score, drawn = splat(0), 0, 0
    while drawn < input_count and score <= label_mask:
        key = key * 6364136223846793005 + 1442695040888963407  # Knuth's generator
        picks[drawn] = pick = drawn + (((key >> 32) & 0xFFFFFFFF) * (input_count - drawn) >> 32)
        column = inputs[pick]
        inputs[pick], inputs[drawn] = inputs[drawn], column
        if pair:
            codes = advance(pointer(data.codes), column)
            one, other = codes[rows[0] * input_count], codes[rows[1] * input_count]
            score = where(one != other, 2 * label_mask + 1 - (drawn << bits) - min(one, other), 0)
        else:
            best = _try_input(rules, data, s, rows, size, mass, column, drawn << bits, best)
            if drawn + 1 >= rules.inputs_per_split:
                score = simd.largest(best)
        drawn += 1
    column = inputs[(~score & label_mask) >> bits] if score > label_mask else -1
    for i in range(drawn):
        keep_rolled()
        inputs[i], inputs[picks[i]] = i, picks[i]
    return column, ~score & ((1 << bits) - 1)
