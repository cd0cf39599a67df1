"""Find the formula behind a number, from what the number is in each trace."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from profiler.lifting import formula_templates
from profiler.lifting.formula_templates import Term, Values, direction, products, quotient
from profiler.lifting.sizes import Sizes
from symshape.dims import Expr, format_expr, parse_expr, symbols_of

MAX_DEGREE = 6
_MAX_KNOWN_SIZES = 64
_MAX_OWN_SIZES = 8


class Fitter:
    """Tries the simplest kind of formula first. The first kind that fits at all gives the candidates.

    1. An integer times a product of powers of the symbols.
    2. The same, times sizes that are already known, such as the length that a convolution gives.
    3. The same as 1, divided by a symbol, as the size of a shard is.
    4. A sum of two linear terms.
    5. Any other sum of two terms; or a division, a remainder, a `min` or a `max`, unless a sum in the
       same symbols fits.
    """

    def __init__(self, sizes: Sizes) -> None:
        self._sizes = sizes
        symbols = [Term(name, sizes.of(name)) for name in sizes.varying]
        self._symbols = symbols
        self._count = len(sizes.points)
        self._linear_terms = products(symbols, 1, self._count)
        self._simple_terms = products(symbols, 3 if len(symbols) <= 2 else 2, self._count)
        self._monomials: dict[Values, list[Term]] = defaultdict(list)
        for term in products(symbols, MAX_DEGREE, self._count):
            self._monomials[direction(term.values)[1]].append(term)
        self._seen: set[Expr] = set()
        self._known: list[Term] = []
        self._from_data: dict[Values, Term] = {}
        self._answers: dict[tuple[Values, tuple[Expr, ...]], list[Expr]] = {}

    def learn(self, size: Expr) -> None:
        """Later numbers may be built from this size."""
        if size not in self._seen:
            self._seen.add(size)
            if not symbols_of(size).isdisjoint(self._sizes.data):
                term = self._term(size)
                self._from_data.setdefault(direction(term.values)[1], term)
                self._answers.clear()
            elif self.is_novel(size) and len(self._known) < _MAX_KNOWN_SIZES:
                self._known.append(self._term(size))
                self._answers.clear()

    def is_novel(self, size: Expr) -> bool:
        """Whether no monomial in its own symbols can stand for it, as `S` can for `min(S, 512)`."""
        values = self._sizes.values(size)
        twins = self.monomials(values)
        return len(set(values)) > 1 and all(symbols_of(twin) != symbols_of(size) for twin in twins)

    def monomials(self, values: Values) -> list[Expr]:
        return [values[0]] if len(set(values)) == 1 else self._distinct(self._multiples(values))

    def candidates(self, values: Values, own_sizes: Sequence[Expr] = ()) -> list[Expr]:
        """One if the number is settled, else none or several. A call's `own_sizes` come before all else."""
        key = values, tuple(own_sizes)
        if key not in self._answers:
            self._answers[key] = self._from_own_sizes(values, own_sizes) or self._search(values)
        return self._answers[key]

    def products(self, values: Values, own_sizes: Sequence[Expr]) -> list[Expr]:
        """Only the kinds that numbers from the data are unlikely to fit by chance."""
        found = self._from_own_sizes(values, own_sizes) or self.monomials(values)
        return found or self._multiple_of_data_size(values)

    def _multiple_of_data_size(self, values: Values) -> list[Expr]:
        term = self._from_data.get(direction(values)[1])
        factor, rest = divmod(direction(values)[0], direction(term.values)[0] or 1) if term else (0, 0)
        return [parse_expr(f"{factor}*{term.text}")] if term and not rest else []

    def _from_own_sizes(self, values: Values, own_sizes: Sequence[Expr]) -> list[Expr]:
        """A new shape is most likely made of the old one, which the rules know better than a fit can."""
        if same := [size for size in own_sizes if self._sizes.values(size) == values]:
            plain = [size for size in same if size in self.monomials(values)]
            return self._distinct(map(format_expr, plain + list(filter(self.is_novel, same)) or same))
        if len(set(values)) == 1:
            return []
        terms = [self._term(size) for size in own_sizes if not isinstance(size, int)]
        return self._distinct(
            f"{rest[0]}*{term.text}"
            for term in products(terms[:_MAX_OWN_SIZES], 4, self._count, powers=False)
            if (rest := quotient(values, term.values)) and len(set(rest)) == 1
        )

    def _search(self, values: Values) -> list[Expr]:
        if len(set(values)) == 1:
            return [values[0]]
        if found := self._distinct([*self._multiples(values), *self._from_known(values)]):
            return found
        if found := self._multiple_of_data_size(values):
            return found
        if found := self._distinct(formula_templates.shards(values, self._simple_terms, self._symbols)):
            return found
        if found := self._distinct(formula_templates.sums(values, self._linear_terms)):
            return found
        sums = self._distinct(formula_templates.sums(values, self._simple_terms))
        others = self._distinct(formula_templates.steps_and_bends(values, self._simple_terms))
        others += self._distinct(formula_templates.uneven_shards(values, self._symbols))
        return sums + [each for each in others if all(symbols_of(each) != symbols_of(s) for s in sums)]

    def _multiples(self, values: Values) -> Iterator[str]:
        scale, heading = direction(values)
        for term in self._monomials.get(heading, ()):
            coefficient, remainder = divmod(scale, direction(term.values)[0] or 1)
            if not remainder:
                yield f"{coefficient}*{term.text}"

    def _from_known(self, values: Values) -> Iterator[str]:
        for term in products(self._known, 2, self._count)[1:]:
            if rest := quotient(values, term.values):
                yield from (f"{term.text}*{text}" for text in self._multiples(rest))

    def _term(self, size: Expr) -> Term:
        return Term(f"({format_expr(size)})", self._sizes.values(size))

    def _distinct(self, texts: Iterable[str]) -> list[Expr]:
        """The shortest spelling of each function, shortest first."""
        formulas = sorted(dict.fromkeys(map(parse_expr, texts)), key=lambda each: len(format_expr(each)))
        if len(formulas) < 2:
            return formulas
        by_behaviour: dict[Values, Expr] = {}
        for formula in formulas:
            by_behaviour.setdefault(self._sizes.behaviour(formula), formula)
        return list(by_behaviour.values())
