from types import SimpleNamespace

import pytest

from .planted import CUT, score, write_maps, write_study

LINGER = 8


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """One store with two studies: `moving`, where every effect is planted, and `still`, where none is."""
    from salzoo.analysis.analyze import analyze

    root = tmp_path_factory.mktemp("planted")
    faults = {
        "exact": {},
        "late": {"delay": 6},
        "early": {"delay": -4},
        "slow-start": {"blind": lambda video: range(10)},
        "cut-blind": {"blind": lambda video: range(CUT, CUT + 10)},
        "lapse": {"blind": lambda video: range(15, 45) if video == 2 else ()},
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SALZOO_HOME", str(root / "home"))
        moving, still = write_study(root / "moving", linger=LINGER), write_study(root / "still", moving=False)
        maps = {name: write_maps(root / "maps" / name, cut=CUT + LINGER, **fault) for name, fault in faults.items()}
        results = dict(zip(maps, score(list(maps.values()), moving), strict=True))
        score(write_maps(root / "still-maps" / "exact", moving=False), still)
        analysis = analyze([moving, still])
    return SimpleNamespace(
        home=root / "home", moving=moving, still=still, maps=maps, results=results, analysis=analysis, linger=LINGER
    )


@pytest.fixture
def stored(planted, monkeypatch):
    """The same, as the current store. Tests that add to a store use their own."""
    monkeypatch.setenv("SALZOO_HOME", str(planted.home))
    return planted


@pytest.fixture
def study(tmp_path):
    return write_study(tmp_path / "study")
