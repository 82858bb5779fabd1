"""How rules spell features and their values."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from asp_explain.arrays import Floats
from asp_explain.asp import syntax
from asp_explain.asp.printer import to_text
from asp_explain.asp.terms import LARGEST_INTEGER, Atom, Value, term
from asp_explain.errors import InputError, suggest
from asp_explain.models.features import Feature
from asp_explain.models.space import Space


def spellings(name: str) -> list[Value]:
    """A name as a bare word, where it is one, and as a string."""
    return [Atom(name), name] if re.fullmatch(r"(?!not$)[a-z]\w*", name, re.ASCII) else [name]


def label_terms(label: str) -> list[Value]:
    """The terms that a rule model may have derived for a label with this text."""
    from asp_explain.asp.clingo_parser import printed_atom

    atom = printed_atom(label)
    return [label] if atom is None else [atom, label]


def ground(node: syntax.Term) -> Value | None:
    """The value of a number, a string or a bare word."""
    match node:
        case syntax.Constant(str() | int() as value):
            return value
        case syntax.Function(name, ()):
            return Atom(name)
    return None


def plain(value: Value) -> int | str:
    """A bare word as text."""
    return str(value) if isinstance(value, Atom) else value


def respell(statement: syntax.Statement, synonyms: Mapping[Value, Value]) -> syntax.Statement:
    """The statement with some words and strings replaced, wherever they stand."""

    def replaced(node: syntax.Located) -> syntax.Located:
        word = ground(node) if isinstance(node, syntax.Term) else None
        if word is None or word not in synonyms:
            return node
        if isinstance(new := synonyms[word], Atom):
            return syntax.Function(new.name, place=node.place)
        return syntax.Constant(new, place=node.place)

    respelt = syntax.transform(statement, replaced)
    if respelt.clauses == statement.clauses:
        return statement
    return replace(respelt, text=" ".join(map(to_text, respelt.clauses)))


@dataclass(frozen=True, eq=False)
class FeatureNames:
    space: Space

    @cached_property
    def features(self) -> dict[Value, int]:
        """Every way to write a feature, its lower-case word first."""
        names = self.space.names
        lower = [name.lower() for name in names]
        words = {
            spellings(word)[0]: at
            for at, word in enumerate(lower)
            if lower.count(word) == 1 and len(spellings(word)) > 1
        }
        return words | {way: at for at, name in enumerate(names) for way in spellings(name)}

    @cached_property
    def names(self) -> list[Value]:
        """The one spelling that programs use, so that counting `changed(F)` counts features.

        Others are respelt wherever they stand, so a string that is a category too must stay.
        """
        categories = {text for feature in self.space.features for text in texts(feature)}
        first = {at: way for way, at in reversed(self.features.items())}
        return [
            name if name in categories else first[at] for at, name in enumerate(self.space.names)
        ]

    def respell(self, statement: syntax.Statement) -> syntax.Statement:
        return respell(statement, {way: self.names[at] for way, at in self.features.items()})

    def respelt(self, value: Value) -> Value:
        return self.names[self.features[value]] if value in self.features else value

    def feature(self, name: Value | None, place: str) -> int:
        if name in self.features:
            return self.features[name]
        written = "this term" if name is None else term(name)
        hint = suggest(written, map(term, self.names))
        raise InputError(f"no feature is called `{written}`. {hint}", place)


def texts(feature: Feature) -> list[str]:
    """The categories that rules write as strings."""
    return [str(one) for one in feature.categories or () if not isinstance(one, Real)]


def numbers(feature: Feature, codes: Floats) -> Floats:
    """The numbers that codes stand for, with NaN for text and for missing values."""
    if feature.categories is None:
        return codes
    table = [float(one) if isinstance(one, Real) else np.nan for one in feature.categories]
    return np.array([*table, np.nan])[np.nan_to_num(codes, nan=-1).astype(np.intp)]


def scaled(values: Floats, decimals: int) -> Floats:
    """Numbers times 10^decimals. What misses a whole number only by a float's error is whole."""
    product = values * 10.0**decimals
    whole = np.round(product)
    with np.errstate(over="ignore"):
        single = (whole / 10.0**decimals).astype(np.float32) == values
    return np.where(single | np.isclose(product, whole, rtol=1e-12, atol=0), whole, product)


def unscaled(values: Any, decimals: int) -> Floats:
    values = np.asarray(values, dtype=float)
    return np.asarray(values / 10.0**decimals if decimals > 0 else values * 10.0**-decimals)


def seen_numbers(
    feature: Feature, codes: Floats, decimals: int | None, own: float | None
) -> Floats:
    """Values in the unit of the rules, with NaN for text and for missing values.

    Declared `decimals` round, but never onto the entity's `own` value where that is given, so that
    a one-way rule holds exactly.
    """
    values = numbers(feature, np.append(codes, np.nan if own is None else own))
    seen = scaled(values, decimals or 0)
    if decimals is not None:
        seen = np.round(seen)
        seen += np.where(seen == seen[-1], np.sign(values - values[-1]), 0)
    return seen[:-1]


def as_term(feature: Feature, code: float, number: float) -> Value | None:
    """None for a missing value. A number that clingo cannot hold is a string that no rule reads."""
    if abs(number) <= LARGEST_INTEGER and number % 1 == 0:
        return int(number)
    return None if math.isnan(code) else str(feature.decode(code))
