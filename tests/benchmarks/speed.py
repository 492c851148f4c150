"""`cb.fit` and `cb.split` beside the fastest peer: one process, warm, one thread, best of several."""

import functools
import time
from unittest import mock

import attrs
import numpy as np
import peers
from astartes import train_test_split
from measuring import best_time, published, seconds, simulated, table
from n4m.feature_selection.wrapper import CARS, GA, IRIV, VISSA, RandomFrog
from n4m.model_selection.splitters import SPXY, KennardStone

import calibrant as cb
from calibrant.kernels.pls_bases import GramBasis, RowBasis
from calibrant_plugins.splitters import MonteCarlo

PATIENCE = 3  # seconds; a peer that would take longer is timed once, if possible on a part of the work
BUDGET = 0.6  # seconds of repeats, for each call that is timed
BLINDS = {"kfold": {"n_splits": 10, "order": "interleaved"}}


def fit(steps, spectra, target):
    """A default call on spectra that were just read, so that every repeat searches for replicates."""
    spectra.cache.clear()
    return cb.fit(steps, spectra, target)


def split_alone(spectra, method, target):
    spectra.cache.clear()
    return cb.split(spectra, method, target)


@attrs.frozen
class Peer:
    """`call` does `count` of the task's `units` of work."""

    name: str
    call: object
    units: int = 1

    def estimate(self):
        """Its seconds for the whole task, from as small a part as will do; and its answer, if it did all."""
        count = few = min(self.units, 2)
        if self.units > 1:
            self.call(few)
        least, answer = taken, _ = _once(self.call, few)
        while count < self.units and taken - least < 0.5:
            count = min(4 * count, self.units)
            taken, answer = _once(self.call, count)
        if count == self.units:
            return taken, answer
        # From two sizes, so that a cost that is paid once is not multiplied.
        return taken + (taken - least) / (count - few) * (self.units - count), None


def _once(call, count):
    start = time.perf_counter()
    answer = call(count)
    return time.perf_counter() - start, answer


def race(rivals):
    """Each peer's seconds, answer and name, fastest first. Those that may win are timed again, in full."""
    estimates, timed = [peer.estimate() for peer in rivals], []
    limit = min(2 * min(taken for taken, _ in estimates) + 0.2, PATIENCE)
    for peer, (taken, answer) in zip(rivals, estimates, strict=True):
        again = best_time(functools.partial(peer.call, peer.units), BUDGET) if taken < limit else None
        timed.append((*(again or (taken, answer)), peer.name))
    return sorted(timed, key=lambda each: each[0])


def arrays(spectra):
    return spectra.data.values, spectra.properties["y"]


def draws_of_pls(spectra):
    """The 500 splits that `pls` draws, so that the peers can be given the same."""
    seen = []

    class Recording(MonteCarlo):
        def split(self, data, rng):
            seen.extend(super().split(data, rng))
            return seen

    cb.fit({"pls": {"cv": Recording(n_splits=500), "max_components": 1}}, spectra, "y")
    return seen


def close(ours, theirs):
    return np.abs(ours - theirs).max() < 1e-3 * np.abs(theirs).max()


def pls(cv, spectra):
    x, y = arrays(spectra)
    splits = draws_of_pls(spectra) if "monte_carlo" in cv else cb.split(spectra, cv)

    def with_final_fit(validate, fit):
        return lambda count: (validate(x, y, splits[:count], 20), fit(x, y, 20))[0]

    ways = [(name, functools.partial(peers.rmsecv_by_loop, fit), fit) for name, fit in peers.FITS.items()]
    if "monte_carlo" not in cv:
        fast = (functools.partial(peers.rmsecv_by_fast_cv, algorithm) for algorithm in (1, 2))
        ways += [(f"ikpls fast CV {i}", each, peers.pynir_fit) for i, each in enumerate(fast, 1)]
    return (
        lambda: fit({"pls": {"max_components": 20, "cv": cv}}, spectra, "y"),
        [Peer(name, with_final_fit(validate, fit), len(splits)) for name, validate, fit in ways],
        lambda model, curve: close(model.details["pls"]["rmsecv"].values[:, 0], curve),
    )


def stability_peers(x, y, splits):
    def call(fit):
        return lambda count: peers.stability_by_loop(fit, x, y, splits[: max(count, 2)], 10)

    return [Peer(name, call(fit), len(splits)) for name, fit in peers.FITS.items()]


def uve(spectra):
    x, y = arrays(spectra)
    noisy = np.c_[x, np.random.default_rng(0).normal(0, 1e-10 * x.std(), x.shape)]
    return (
        lambda: fit({"uve": {"n_components": 10}}, spectra, "y"),
        stability_peers(noisy, y, cb.split(spectra, "leave_one_out")),
        lambda model, score: close(model.details["uve"]["score"].values, score[: x.shape[1]]),
    )


def mcuve(spectra):
    return (
        lambda: fit({"mcuve": {"n_components": 10, "n_splits": 500, "n_keep": 50}}, spectra, "y"),
        stability_peers(*arrays(spectra), cb.split(spectra, {"monte_carlo": {"n_splits": 500}})),
        lambda model, score: np.corrcoef(model.details["mcuve"]["score"], score)[0, 1] > 0.98,
    )


def no_worse(spectra):
    """Random searches cannot give the same subset. Ours must fit about as well as the peer's, or better.

    It must also beat the full spectrum, by at least half as much as the peer's does.

    Both sides search with 10 components, and say nothing of how their subsets would do with more.
    """

    def error(columns):
        model = fit({"pls": {"cv": BLINDS, "max_components": 10}}, spectra.isel(wavelength=columns), "y")
        return model.details["pls"]["rmsecv"].min()

    def agrees(model, peer):
        ours, theirs = error(np.isin(spectra.axis.values, model.selected)), error(peer.get_support())
        full = error(slice(None))
        return ours < min(1.25 * theirs, full, (full + theirs) / 2)

    return agrees


def cars(spectra):
    peer = CARS(n_components=10, n_iterations=50, n_folds=5)
    return (
        lambda: fit("cars", spectra, "y"),
        [Peer("nirs4all-methods", lambda _: peer.fit(*arrays(spectra)))],
        no_worse(spectra),
    )


def random_frog(spectra):
    step = {"n_iterations": 1000, "initial_size": 20, "n_keep": 20, "cv": {"kfold": {"n_splits": 5}}}
    peer = RandomFrog(20, n_components=10, n_iterations=1000, initial_size=20, n_folds=5)
    return (
        lambda: fit({"random_frog": step}, spectra, "y"),
        [Peer("nirs4all-methods", lambda _: peer.fit(*arrays(spectra)))],
        no_worse(spectra),
    )


def ga(spectra):
    """Each tries about 1,500 subsets of at most 30 wavelengths."""
    peer = GA(n_components=10, n_generations=50, population_size=30, max_features=30, n_folds=5)
    return (
        lambda: fit({"ga": {"n_runs": 10, "max_components": 10}}, spectra, "y"),
        [Peer("nirs4all-methods", lambda _: peer.fit(*arrays(spectra)))],
        no_worse(spectra),
    )


def iriv(spectra):
    """On 70 wavelengths, as the peer would take many minutes on all. It omits the backward elimination."""
    spectra = spectra.isel(wavelength=np.linspace(0, len(spectra.axis.values) - 1, 70).astype(int))
    peer = IRIV(n_components=10, max_rounds=100, n_folds=5)
    return (
        lambda: fit("iriv", spectra, "y"),
        [Peer("nirs4all-methods", lambda _: peer.fit(*arrays(spectra)))],
        no_worse(spectra),
    )


def vissa(spectra):
    """One round. The peer has no rule for stopping, so it is given as many iterations as ours takes."""
    step = {"vissa": {"n_submodels": 100, "ratio": 0.1, "max_rounds": 1}}
    count = fit(step, spectra, "y").details["vissa"].sizes["iteration"]
    peer = VISSA(n_components=10, n_iterations=count, n_submodels=100, ratio_kept=0.1, n_folds=5)
    return (
        lambda: fit(step, spectra, "y"),
        [Peer("nirs4all-methods", lambda _: peer.fit(*arrays(spectra)))],
        no_worse(spectra),
    )


def boss(spectra):
    """No package has it, so the peer is the paper's loop on the quickest PLS."""
    splits = cb.split(spectra, {"kfold": {"n_splits": 5, "order": "sorted"}}, "y")

    def loop(name):
        return Peer(name, lambda _: peers.boss_by_loop(peers.FITS[name], *arrays(spectra), splits, 50))

    return (
        lambda: fit({"boss": {"n_submodels": 50}}, spectra, "y"),
        [loop("pynir"), loop("ikpls")],
        no_worse(spectra),
    )


def spa(spectra):
    (x, y), rows = arrays(spectra), np.arange(len(spectra))
    spectra = spectra.with_properties({"set": np.where(rows % 4, "train", "test")})
    hold_out = {"by_column": {"column": "set", "train": "train", "test": "test"}}
    [split] = cb.split(spectra, hold_out)
    return (
        lambda: fit({"spa": {"max_variables": 20, "validation": hold_out}}, spectra, "y"),
        [Peer("SciPy", lambda count: peers.spa_by_pivoted_qr(x, y, split, range(count), 20), x.shape[1])],
        lambda model, chain: set(model.details["spa"]["chain"].values) == set(spectra.axis.values[chain]),
    )


def splitter(name, spectra):
    x, y = arrays(spectra)
    native = {
        "kennard_stone": lambda _: KennardStone().split(x)[0],
        "spxy": lambda _: SPXY().split(x, y[:, None])[0],
    }

    def theirs(_):
        return train_test_split(x, y, train_size=0.75, sampler=name, return_indices=True)[-2]

    return (
        lambda: split_alone(spectra, name, "y"),
        [Peer("astartes", theirs), Peer("nirs4all-methods", native[name])],
        lambda splits, train: set(splits[0].train) == set(train),
    )


TASKS = {
    "PLS, 10 folds": functools.partial(pls, BLINDS),
    "PLS, leave-one-out": functools.partial(pls, "leave_one_out"),
    "PLS, 500 MC-CV splits": functools.partial(pls, {"monte_carlo": {"n_splits": 500}}),
    "uve": uve,
    "mcuve": mcuve,
    "cars": cars,
    "random_frog": random_frog,
    "ga": ga,
    "iriv": iriv,
    "vissa": vissa,
    "boss": boss,
    "spa": spa,
    "kennard_stone": functools.partial(splitter, "kennard_stone"),
    "spxy": functools.partial(splitter, "spxy"),
}
ON_CORN_ONLY = {"ga", "iriv", "vissa", "boss"}  # their peers cannot be timed on a part of the work


def agrees_on_a_part(task, spectra):
    """Where the peers would take minutes, the answers are compared on a part of the data."""
    ours, rivals, agrees = task(spectra.isel(sample=slice(400), wavelength=slice(0, None, 8)))
    return agrees(ours(), rivals[0].call(rivals[0].units))


def operations_in_products(call):
    """The floating-point operations of the PLS kernel's matrix products, outside leave-one-out."""
    rows, gram = (
        mock.patch.object(basis, "fit", autospec=True, side_effect=basis.fit)
        for basis in (RowBasis, GramBasis)
    )
    with rows as on_rows, gram as on_gram:
        call()
    by_rows, by_gram = ([each.args for each in spy.call_args_list] for spy in (on_rows, on_gram))
    operations = sum(4 * basis.xt.size * len(train) * count for basis, train, _, count in by_rows)
    return operations + sum(2 * basis.gram.size * len(splits) * count for basis, splits, count in by_gram)


def row(task, spectra, rate):
    ours, rivals, agrees = task(spectra)
    our_time, answer = best_time(ours, BUDGET)
    timed = race(rivals)
    checks = [agrees(answer, theirs) for _, theirs, _ in timed if theirs is not None]
    their_time, theirs, name = timed[0]
    share = operations_in_products(ours) / our_time / rate
    return [
        seconds(our_time),
        f"{name} {seconds(their_time)}{'*' * (theirs is None)}",
        f"{their_time / our_time:.1f}x",
        f"{share:.0%}" if share > 0.15 else "",
        "NO" if not all(checks or [agrees_on_a_part(task, spectra)]) else "yes" + "*" * (not checks),
    ]


def chosen(names, words):
    """The names that hold one of the words, or all if none does."""
    return [name for name in names if set(words) & set(name.replace(",", "").split())] or list(names)


def main(data, only):
    """`only` names tasks and data, as in `cars spa corn` or `leave-one-out tablets`."""
    sets = {
        "corn": published(data, "corn_mp5", "protein"),
        "tablets": published(data, "tablets_2", "assay"),
        "simulated": simulated(5000, 1000),
    }
    if unknown := set(only) - set(" ".join([*TASKS, *sets]).replace(",", "").split()):
        raise SystemExit(f"no task or data is called {', '.join(sorted(unknown))}")
    a = np.random.default_rng(0).random((1500, 1500))
    rate = 2 * len(a) ** 3 / best_time(lambda: a @ a)[0]
    print(f"\nMatrix multiplication: {rate / 1e9:.0f} GFLOP/s")
    rows = (
        [task, name, *row(TASKS[task], sets[name], rate)]
        for task in chosen(TASKS, only)
        for name in chosen(sets, only)
        if name == "corn" or task not in ON_CORN_ONLY
    )
    table(["Task", "Data", "calibrant", "Fastest peer", "Ratio", "Share of that rate", "Agrees"], rows)
    print("\n* timed on a part of the folds or starts and extrapolated; compared on a part of the data")
