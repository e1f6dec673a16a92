"""A result with more points than it keeps in memory leaves them in the store, and gives the same values."""

import pickle
import shutil
import weakref

import pytest

import salzoo
from kit import write_study
from salzoo.evaluation.plan import Request, make_plan
from salzoo.results import store
from salzoo.results.manifest import RunOptions


def test_points_beyond_the_limit_are_left_in_the_store(tmp_path, monkeypatch):
    study = write_study(tmp_path / "study", frames=2)
    held = salzoo.evaluate("uniform", study, metrics=["ll"])
    for module in ("results.result", "evaluation.plan"):
        monkeypatch.setattr(f"salzoo.{module}.HELD_POINTS", held.videos["clip0"].n_points)
    columns, parse = [], store.parse_record

    def parse_and_watch(contents):
        record = parse(contents)
        columns.extend(weakref.ref(values) for name, values in record.points.items() if name == "ll")
        return record

    def n_in_memory():
        return sum(column() is not None for column in columns)

    monkeypatch.setattr(store, "parse_record", parse_and_watch)
    (board,) = salzoo.leaderboard(study).boards
    assert (board.rows[0].result.scores, len(columns), n_in_memory()) == (held.scores, 3, 1)
    columns.clear()
    plan = make_plan(Request(("uniform",), study, RunOptions(metrics=("ll",))))
    assert (any(map(plan.missing, plan.tasks)), len(columns), n_in_memory()) == (False, 3, 1)

    large = pickle.loads(pickle.dumps(board.rows[0].result))
    assert large.per_gaze().equals(held.per_gaze())
    assert large.per_frame().equals(held.per_frame())
    shutil.rmtree(salzoo.home("results"))
    with pytest.raises(salzoo.SalzooError, match="no longer in the store"):
        board.rows[0].result.per_gaze()
