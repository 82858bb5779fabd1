"""The compiled loop of the tree search: depth first over boxes, each with the leaves in its reach.

A box's *point* is its cheapest one. A leaf's *reach* is the cost of its cheapest point inside the
box. For each box:

1. Drop the leaves whose reach is no cheaper than the best so far. Its parts inherit the rest.
2. If the best remaining leaves of all trees do not add up to what is needed, stop.
3. If the point lies in a nogood, split at the nogood's edge. If its own leaves suffice, keep it.
4. Else take the tree with the most to gain, and split at the dearest bound of its best leaf.
"""

from typing import NamedTuple

import numpy as np

from asp_explain.arrays import Floats, Ints
from asp_explain.runtime.kernels import Kernel

NOGOOD = -1  # The tree of a row that is no leaf.

# The numbers in a frame of the stack: where its list starts and stops, the variable that is cut,
# that variable's new range, and where the new list goes.
FRAME = 6
_START, _STOP, _VARIABLE, _LOW, _HIGH, _TARGET = range(FRAME)


class LeafTable(NamedTuple):
    """A row for each leaf, tree by tree, and then for each nogood. Positions are flat."""

    sides: Ints  # By (variable, row), flat: the set of positions that the row holds; 0 for all.
    first_set: Ints  # Of each variable.
    starts: Ints  # The sets, as `Spans`.
    lows: Ints
    highs: Ints
    prices: Floats  # Of each position.
    pivots: Ints  # Each variable's cheapest position.
    tree: Ints  # Of each row.
    values: Floats  # Of each row: its gain over the tree's worst leaves, which have no rows.
    requirement: Ints  # The sum to which each tree adds.
    needs: Floats  # What each sum must reach.


class BoxStack(NamedTuple):
    """Each frame is a box, a list of rows, and a cut that is yet to be applied to both."""

    frames: Ints  # End to end.
    low: Ints  # By (frame, variable), flat.
    high: Ints
    costs: Floats  # Of each frame's point.
    rows: Ints  # The lists, end to end.
    reach: Floats
    misses: Ints  # In how many variables the point lies outside the row's box.


class Scratch(NamedTuple):
    cut_at: Ints  # By set: the step at which the next two were computed. All 0 before a call.
    added_cost: Floats
    added_misses: Ints
    best_entry: Ints  # By tree.
    best_value: Floats
    own_value: Floats  # Of the leaf that holds the point.
    best_sum: Floats  # By requirement.
    own_sum: Floats
    point: Ints  # The last candidate found.
    surplus: Floats  # By how much its sums exceed the needs.

    @classmethod
    def of(cls, table: LeafTable) -> "Scratch":
        sets, trees, sums = np.diff(table.first_set).max(), len(table.requirement), len(table.needs)
        return cls(
            cut_at=np.zeros(sets, dtype=np.intp),
            added_cost=np.zeros(sets),
            added_misses=np.zeros(sets, dtype=np.int32),
            best_entry=np.zeros(trees, dtype=np.intp),
            best_value=np.zeros(trees),
            own_value=np.zeros(trees),
            best_sum=np.zeros(sums),
            own_sum=np.zeros(sums),
            point=np.zeros(len(table.pivots), dtype=np.intp),
            surplus=np.zeros(sums),
        )


@Kernel
def descend(
    table: LeafTable,
    stack: BoxStack,
    scratch: Scratch,
    depth: int,
    bound: float,
    floor: float,
    tie: float,
    allowance: int,
) -> tuple[int, int, float, float]:
    """Go on from the frame at `depth`, for about `allowance` steps or until the stack is full.

    Returns the new depth (−1 at the end), the steps taken, the cost of the last candidate, and the
    least cost that the bound has cut off. A candidate as cheap as the `floor` ends the search.
    """
    sides, first_set, starts, lows, highs, prices, pivots, tree, values, requirement, needs = table
    frames, low, high, costs, rows, reach, misses = stack
    cut_at, added_cost, added_misses = scratch.cut_at, scratch.added_cost, scratch.added_misses
    best_entry, best_value, own_value = scratch.best_entry, scratch.best_value, scratch.own_value
    best_sum, own_sum = scratch.best_sum, scratch.own_sum
    variables, row_count = len(pivots), len(tree)

    def nearest(variable: int, side: int, start: int, stop: int) -> int:
        """A set's cheapest position in a range, the nearest to the pivot if several; or −1."""
        pivot, chosen, first = pivots[variable], -1, first_set[variable] + side
        for span in range(starts[first], starts[first + 1]):
            begin, end = max(lows[span], start), min(highs[span], stop)
            if begin < end:
                at = min(max(pivot, begin), end - 1)
                nearer = prices[at] == prices[chosen] and abs(at - pivot) < abs(chosen - pivot)
                if chosen < 0 or prices[at] < prices[chosen] or nearer:
                    chosen = at
        return chosen

    steps, found, cut_off = 0, np.inf, np.inf
    while depth >= 0 and steps < allowance:
        frame, box = depth * FRAME, depth * variables
        start, stop, target = frames[frame + _START], frames[frame + _STOP], frames[frame + _TARGET]
        if depth + 2 > len(costs) or target + stop - start > len(rows):
            break

        # Apply the frame's cut to its box and its list.
        variable = frames[frame + _VARIABLE]
        new_low, new_high = frames[frame + _LOW], frames[frame + _HIGH]
        old_low, old_high = low[box + variable], high[box + variable]
        old_point = min(max(pivots[variable], old_low), old_high - 1)
        new_point = min(max(pivots[variable], new_low), new_high - 1)
        low[box + variable], high[box + variable] = new_low, new_high
        costs[depth] += prices[new_point] - prices[old_point]
        steps += 1
        if costs[depth] >= bound:
            cut_off = min(cut_off, costs[depth])
            depth -= 1
            continue
        for number in range(len(requirement)):
            best_value[number] = own_value[number] = 0.0
        end, nogood, column = target, -1, variable * row_count
        for entry in range(start, stop):
            row = rows[entry]
            side = sides[column + row]
            if cut_at[side] != steps:  # Many rows share a set.
                new = nearest(variable, side, new_low, new_high)
                old = nearest(variable, side, old_low, old_high)
                cut_at[side] = steps
                added_cost[side] = prices[new] - prices[old] if new >= 0 else np.inf
                added_misses[side] = int(new != new_point) - int(old != old_point)
            cost, missed = reach[entry] + added_cost[side], misses[entry] + added_misses[side]
            if cost >= bound:
                cut_off = min(cut_off, cost)
                continue
            rows[end], reach[end], misses[end] = row, cost, missed
            number = tree[row]
            if number == NOGOOD:
                if missed == 0 and nogood < 0:
                    nogood = row
            else:
                if missed == 0:
                    own_value[number] = values[row]
                if values[row] > best_value[number]:
                    best_value[number], best_entry[number] = values[row], end
                elif values[row] == best_value[number] and missed < misses[best_entry[number]]:
                    best_entry[number] = end
            end += 1
        steps += stop - start

        # Compare the sums with the needs.
        for number in range(len(needs)):
            best_sum[number] = own_sum[number] = 0.0
        for number in range(len(requirement)):
            best_sum[requirement[number]] += best_value[number]
            own_sum[requirement[number]] += own_value[number]
        hopeless, weakest, shortfall = False, -1, 0.0
        for number in range(len(needs)):
            hopeless = hopeless or best_sum[number] < needs[number]
            if needs[number] - own_sum[number] > shortfall:
                weakest, shortfall = number, needs[number] - own_sum[number]
        if hopeless:
            depth -= 1
            continue

        # Choose a variable, and a position `beyond` a cut from the point.
        chosen, beyond = -1, -1
        if nogood >= 0:
            for variable in range(variables):
                first = first_set[variable] + sides[variable * row_count + nogood]
                here = min(max(pivots[variable], low[box + variable]), high[box + variable] - 1)
                for span in range(starts[first], starts[first + 1]):
                    if chosen < 0 and lows[span] <= here < highs[span]:
                        if highs[span] < high[box + variable]:
                            chosen, beyond = variable, highs[span]
                        elif lows[span] > low[box + variable]:
                            chosen, beyond = variable, lows[span] - 1
        elif weakest < 0:
            for variable in range(variables):
                here = min(max(pivots[variable], low[box + variable]), high[box + variable] - 1)
                scratch.point[variable] = here
            for number in range(len(needs)):
                scratch.surplus[number] = own_sum[number] - needs[number]
            found = costs[depth]
            bound = found - tie * max(found, 1.0)
            if bound <= floor:
                return -1, steps, found, cut_off
        else:
            entry, most, dearest = -1, 0.0, -1.0
            for number in range(len(requirement)):
                gain = best_value[number] - own_value[number]
                if requirement[number] != weakest or gain <= 0 or gain < most:
                    continue
                if gain > most or misses[best_entry[number]] < misses[entry]:
                    entry, most = best_entry[number], gain
            row = rows[entry]
            for variable in range(variables):
                side = sides[variable * row_count + row]
                here = min(max(pivots[variable], low[box + variable]), high[box + variable] - 1)
                at = nearest(variable, side, low[box + variable], high[box + variable])
                if at != here and prices[at] - prices[here] > dearest:
                    chosen, beyond, dearest = variable, at, prices[at] - prices[here]
        if chosen < 0:
            depth -= 1
            continue

        # The part beyond the cut comes first. The part with the point then reuses this frame.
        start, stop = low[box + chosen], high[box + chosen]
        if beyond > min(max(pivots[chosen], start), stop - 1):
            far_low, far_high, near_low, near_high = beyond, stop, start, beyond
        else:
            far_low, far_high, near_low, near_high = start, beyond + 1, beyond + 1, stop
        for variable in range(box, box + variables):
            low[variable + variables], high[variable + variables] = low[variable], high[variable]
        costs[depth + 1] = costs[depth]
        far = frame + FRAME
        for part in (frame, far):
            frames[part + _START], frames[part + _STOP] = target, end
            frames[part + _VARIABLE] = chosen
        frames[frame + _LOW], frames[frame + _HIGH] = near_low, near_high
        frames[far + _LOW], frames[far + _HIGH], frames[far + _TARGET] = far_low, far_high, end
        depth += 1
    return depth, steps, found, cut_off
