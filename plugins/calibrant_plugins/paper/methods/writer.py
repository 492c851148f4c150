"""Steps and fitted chains in prose, with a record of what they cite."""

import functools
import re
import tomllib
from collections.abc import Mapping, Sequence
from importlib import resources
from typing import Any

import attrs
import numpy as np

from calibrant import CalibrantError, Chain, Estimator, FittedChain, Selector, Step, TargetLabel, warn
from calibrant.catalogue import parameters, plain
from calibrant.messages import translated
from calibrant.metrics import metric
from calibrant.report import markdown_escaped as escaped
from calibrant_plugins.paper.methods.bibliography import Reference
from calibrant_plugins.paper.methods.descriptions import Description, described, from_docstring

_MOST_MEMBERS = 4  # of a larger ensemble, only the first member is described


def _spaced(text: str) -> str:
    """Remove the nulls around filled-in values, leaving a space only where Chinese meets Latin text."""
    han, latin = "[\u4e00-\u9fff]", "[A-Za-z0-9]"
    text = re.sub(f"(?<={han})( \0+|\0+ )(?={han})", "", text)
    return re.sub(f"(?<={han})\0+(?={latin})|(?<={latin})\0+(?={han})", " ", text).replace("\0", "")


class Writer:
    """Writes phrases in one language. `cited` collects each reference with its year as cited (2005a)."""

    def __init__(self, language: str, search_cv: Step | None = None) -> None:
        self.search_cv = search_cv
        self.language = language
        self.cited: dict[Reference, str] = {}
        self._sentences = tomllib.loads(
            (resources.files(__package__) / f"{language}.toml").read_text("utf-8")
        )
        self._labels: list[str] = []

    def say(self, key: str, *values: object, **named: object) -> str:
        marked = {name: f"\0{value}\0" for name, value in named.items()}
        return _spaced(self._sentences[key].format(*(f"\0{value}\0" for value in values), **marked))

    def listed(self, items: Sequence[str]) -> str:
        """Join items as in `a, b and c`."""
        if len(items) < 2:
            return "".join(items)
        return self.say("and", self.say("item").join(items[:-1]), items[-1])

    def statistic(self, metrics: Mapping[str, Any], key: str, label: TargetLabel) -> str:
        """A statistic with its unit and its confidence interval; empty if there is none."""
        return escaped(translated(metric(metrics, key, label), self.language))

    def cite(self, reference: Reference) -> str:
        """Author and year. A second work with the same author and year gets a letter."""
        names, year = reference.surnames, reference.field("year")
        if len(names) == 2 and names[1] != "others":
            authors = self.say("two_authors", *names)
        else:
            authors = self.say("many_authors", names[0]) if len(names) > 1 else "".join(names)
        if reference not in self.cited:
            earlier = self._labels.count(authors + year) if authors else 0
            self.cited[reference] = year + (chr(ord("a") + earlier) if earlier else "")
            self._labels.append(authors + year)
        if not authors:
            note = reference.in_words(year)
            up_to_year = re.match(r".{3,80}?\(\d{4}[a-z]?\)", note)
            return escaped(up_to_year[0] if up_to_year else note)
        return escaped(", ".join(filter(None, [authors, self.cited[reference]])))

    def step(self, step: Step, found: Mapping[str, Any] | None = None, *, in_full: bool = True) -> str:
        """The method with its settings and citations. Values `found` by the fit replace the given ones."""
        description = self._description(step)
        values = {
            parameter.name: getattr(step, parameter.name) for parameter in parameters(type(step))
        } | dict(found or {})
        words = re.sub(r"\{(\w+)\}", lambda name: str(values.get(name[1], name[0])), description.words)
        settings = self.say("comma").join(self._settings(step, values, description)) if in_full else ""
        sources = [self.cite(reference) for reference in description.cites]
        if sources and description.is_modified:
            sources[0] = self.say("modified", sources[0])
        aside = self.say("semicolon").join(filter(None, [escaped(description.gloss), settings, *sources]))
        if not aside:
            return escaped(words)
        opening, _, closing = self.say("aside", "", "\n").partition("\n")
        if words.endswith(closing):  # an abbreviation shares the brackets
            return escaped(words[:-1]) + self.say("semicolon") + aside + closing
        return escaped(words) + opening + aside + closing

    def _description(self, step: Step) -> Description:
        try:
            return described(step, self.language)
        except CalibrantError as error:  # the run's other files must still be written
            warn(
                "In methods.md, {step} is described by its docstring, because of this problem: {error}",
                code="invalid_methods_file",
                step=step.name,
                error=error,
            )
            return from_docstring(step)

    def _settings(self, step: Step, values: dict[str, Any], description: Description) -> list[str]:
        stated = dict.fromkeys([*description.states, *_changed(step)])
        names = [name for name in stated if values.get(name) is not None]
        # A model's `cv` is mentioned only if it was used to optimise a setting.
        is_model = isinstance(step, Estimator) and "cv" in values and not description.gloss
        is_tuned = is_model and any(getattr(step, name, 0) is None for name in names)
        phrases = []
        for name in names:
            value = values[name]
            if name in description.implied or _holds_chains(value) or (is_model and name == "cv"):
                continue
            wording = description.settings.get(f"{name}={value}") or description.settings.get(name)
            words = self._value(value, is_found=getattr(step, name, None) is None)
            phrases.append(_spaced((wording or f"{escaped(name)} = {{}}").replace("{}", f"\0{words}\0")))
        if is_tuned and isinstance(values["cv"], Step):
            phrases.append(self.say("tuned", self._value(values["cv"])))
        return phrases

    def _value(self, value: Any, *, is_found: bool = False) -> str:
        if isinstance(value, Step):
            # Avoid nested parentheses, unless a setting differs from its default.
            is_usual = set(_changed(value)) <= set(self._description(value).implied)
            return self.step(value, in_full=not (is_usual and value.kind == "splitter"))
        if isinstance(value, tuple):
            is_range = len(value) == 2 and all(isinstance(item, float) for item in value)
            return self.say("to" if is_range else "item").join(map(self._value, value))
        if isinstance(value, float):
            return f"{value:.3g}" if is_found else f"{value:.10g}"
        return escaped(value)

    def chain(self, chain: FittedChain) -> str:
        """The steps in order with their fitted settings, and how the chain was selected."""
        ranking = chain.ranking
        if ranking is None:
            return self._in_sequence(chain)
        counts = {
            "tried": len(ranking.candidate),
            "chosen": int(ranking.chosen.sum()),
            "cv": self._search_cv(),
        }
        if not ranking.chosen[0] and counts["chosen"] == 1:
            return self.say("simpler", chain=self._in_sequence(chain), **counts)
        if counts["chosen"] == 1:
            return self.say("best", chain=self._in_sequence(chain), **counts)
        return self.say("mean_of_best", chain=self._in_sequence(chain.members[0]), **counts)

    def _search_cv(self) -> str:
        return self._value(self.search_cv) if self.search_cv else self.say("inner")

    def _in_sequence(self, chain: FittedChain) -> str:
        after = [*(stage.wavelength for stage in chain.stages[1:]), chain.output_wavelength]
        phrases = []
        for stage, wavelength in zip(chain.stages, after, strict=True):
            if stage is chain.stages[-1] and chain.members:
                phrases.append(self._ensemble(chain))
                continue
            words = self.step(stage.step, _settings_found(stage.fitted))
            counts = {"kept": len(wavelength), "offered": len(stage.wavelength)}
            if isinstance(stage.step, Selector):
                words = self.say("selected", step=words, **counts)
            elif counts["kept"] != counts["offered"] and not getattr(stage.step, "makes_features", False):
                words = self.say("left", step=words, **counts)
            phrases.append(words)
        return functools.reduce(lambda first, second: self.say("then", first, second), phrases)

    def _ensemble(self, chain: FittedChain) -> str:
        last, members = chain.stages[-1], chain.members
        if last.step.name == "search":
            return self.chain(members[0])
        step = self.say("average") if last.step.name == "average" else self.step(last.step)
        if len(members) == 1:
            return self.say("one_member", step=step, chain=self.chain(members[0]))
        weights = np.asarray(getattr(last.fitted, "weight", ()))
        is_weighted = weights.shape == (len(members),)
        if len(members) > _MOST_MEMBERS and not is_weighted:
            return self.say("many_members", step=step, count=len(members), members=self.chain(members[0]))
        phrases = [
            self.say(
                "weighted" if is_weighted else "member",
                number=place + 1,
                weight=f"{weights[place]:.2f}" if is_weighted else "",
                chain=self.chain(member),
            )
            for place, member in enumerate(members)
        ]
        return self.say("members", step=step, count=len(members), members=self.say("semicolon").join(phrases))


def _changed(step: Step) -> list[str]:
    """The names of its settings that differ from their defaults."""
    return [
        parameter.name
        for parameter in parameters(type(step))
        if plain(getattr(step, parameter.name)) != parameter.default
    ]


def _holds_chains(value: Any) -> bool:
    return any(isinstance(item, Chain) for item in (value if isinstance(value, tuple) else [value]))


def _settings_found(fitted: Any) -> dict[str, Any]:
    """The scalar values that a fit found, such as `n_components`."""
    fields = attrs.asdict(fitted, recurse=False) if attrs.has(type(fitted)) else {}
    return {name: value for name, value in fields.items() if isinstance(value, int | float | str | np.number)}
