"""What a reader sees of results: choices of rows and columns, notes, and every table at 80 columns."""

import csv
import io
import json
import re
import shlex
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec import structs
from scipy import stats

import salzoo
from kit import write_study
from paper import compile_paper, needs_latex
from salzoo.results.notes import warnings
from salzoo.scoring.statistics import holm
from support import cli

LONG = [
    f"videomae-large-kinetics400-lr{rate}-seed{seed}-finetuned-on-dhf1k-final"
    for rate in ("0.1", "0.01", "0.001")
    for seed in (1, 2, 11, 12)
]
SHORT = {"sharp": (2, 0), "wide": (9, 0), "α-net": (4, 3), "astray": (3, 14)}  # noqa: RUF001
"""Each model's blur, and the pixels by which it misses."""


def write_maps(folder, study, sigma, shift):
    """A blob beside each frame's mean gaze."""
    folder.mkdir(parents=True)
    y, x = np.ogrid[1:48:2, 1:64:2]
    for clip in salzoo.load_dataset(study):
        middles = [(own.x.mean(), own.y.mean()) for own in map(clip.gaze.on, np.arange(clip.info.n_frames)[:, None])]
        maps = [np.exp(-((x - cx - shift) ** 2 + (y - cy) ** 2) / (2 * sigma**2)) + 1e-3 for cx, cy in middles]
        np.save(folder / f"{clip.name}.npy", np.float32(maps))
    return folder


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    """`films` has four models, gold and categories. `sweep` has twelve long names, and one of those four."""
    root = tmp_path_factory.mktemp("tables")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SALZOO_HOME", str(root / "home"))
        films = write_study(root / "films", videos=7, frames=2, subjects=8)
        sweep = write_study(root / "sweep", frames=2, subjects=8, seed=1)
        four = [write_maps(root / "a" / name, films, *fault) for name, fault in SHORT.items()]
        twelve = [write_maps(root / "b" / name, sweep, 3 + index / 2, index) for index, name in enumerate(LONG)]
        salzoo.evaluate([*four, "gold"], films)
        salzoo.evaluate([*twelve, write_maps(root / "b" / "wide", sweep, 9, 0)], sweep)
        (films / "dataset.yaml").write_text("categories: {sport: ['clip[012]'], news: [clip3, clip4, clip5]}")
    return SimpleNamespace(home=root / "home", films=films, sweep=sweep, four=four, twelve=twelve)


@pytest.fixture
def stored(scored, monkeypatch):
    monkeypatch.setenv("SALZOO_HOME", str(scored.home))
    return scored


def names(board):
    return [row.name for row in board.rows]


def lines_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_models_and_metrics_are_chosen(stored):
    shown = cli("leaderboard", stored.films, "--models", "maps:astray,maps:wide", "--metrics", "kld,NSS").out
    assert re.search(r"Rank +Model +KLD +NSS\n.*\n1 +maps:wide .*\n2 +maps:astray .*\n +centre bias", shown)
    assert "Ranked by KLD" in shown and "sharp" not in shown and "bits" not in shown
    (board,) = salzoo.leaderboard(stored.sweep, models=["maps:…lr0.1-seed1-…", stored.twelve[1]]).boards
    assert set(names(board)) == {f"maps:{name}" for name in LONG[:2]}


def test_a_comma_within_brackets_is_part_of_a_name():
    from salzoo.cli.options import result_names

    assert result_names("net (a=1, b=2), net [x.pt, y.pt],gold") == ["net (a=1, b=2)", "net [x.pt, y.pt]", "gold"]


@pytest.mark.parametrize("metric", ["nss", "kld"])
def test_rows_are_ranked_and_tested_by_the_metric_of_the_sort(stored, metric):
    (board,), sign = salzoo.leaderboard(stored.films, sort=metric).boards, -1 if metric == "kld" else 1
    values = [sign * row.result.scores[metric].value for row in board.rows]
    assert values == sorted(values, reverse=True) and board.ranked_by == metric
    for row, below in zip(board.rows, board.rows[1:], strict=False):
        test = stats.ttest_rel(*(sign * own.result.per_video()[metric] for own in (row, below)))
        assert row.lead.ci == pytest.approx(tuple(test.confidence_interval()))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--models nobody", "No result of nobody is stored for sweep"),
        ("--models gold", "at least one model"),
        ("--models maps:…seed11…", "could mean several"),
        ("--metrics nsss", "Did you mean nss"),
        ("--sort best", "Unknown metric"),
        ("--by video", "Known: category"),
        ("--by category", "categories: {"),
    ],
)
def test_a_wrong_choice_is_one_clear_error(stored, options, message):
    refused = cli("leaderboard", stored.sweep, *options.split())
    assert refused.code == 2 and message in refused.err


def test_datasets_stand_side_by_side(stored):
    ranked = salzoo.leaderboard([stored.films, stored.sweep], metrics=["ig", "nss"], intervals=False)
    (table,) = ranked.tables()
    rows = {row[0]: row[1:] for row in table.rows}
    assert table.spans == ["", "films", "films", "sweep", "sweep"] and len(rows) == 16
    own = [next(row for row in board.rows if row.name == "maps:wide").result.scores for board in ranked.boards]
    assert rows["maps:wide"] == [f"{scores[metric].value:.3f}" for scores in own for metric in ("ig", "nss")]
    assert rows["maps:sharp"][2:] == ["–", "–"] and list(rows)[:4] == names(ranked.boards[0])
    assert "±" not in str(ranked) and "| films IG ↑ |" in ranked.format("markdown")
    assert "each once" in cli("leaderboard", stored.films, stored.films).err


def test_other_weights_get_another_row_and_a_mark_stays_with_its_dataset(install, tmp_path):
    import torch

    install("net", fields="files=dict(network=salzoo.Source(filename='w.pt')), trained_on=('one',)")
    studies = [write_study(tmp_path / name, frames=2, seed=seed) for seed, name in enumerate(("one", "two"))]
    for power, where in ((2.0, studies), (3.0, studies[1:])):
        torch.save({"power": torch.tensor(power)}, tmp_path / f"{power}.pt")
        salzoo.evaluate("net", where, weights=tmp_path / f"{power}.pt", metrics=["ig"])
    first, second = salzoo.leaderboard(studies, metrics=["ig"]).tables()[0].rows
    assert (first[0], first[1][0], second[:2]) == ("net [2.0.pt] *", "†", ["net [3.0.pt] *", "–"])
    assert "†" not in first[2] + second[2]


def test_a_category_scores_as_a_run_on_its_videos_does(stored, tmp_path, monkeypatch):
    boards = salzoo.leaderboard(stored.films, by="category", metrics=["ige", "sauc"]).boards
    assert [board.category for board in boards] == [None, "news", "sport", "no category"]
    monkeypatch.setenv("SALZOO_HOME", str(tmp_path / "other"))
    alone, gold = salzoo.evaluate([stored.four[1], "gold"], stored.films, videos=["clip3", "clip4", "clip5"])
    assert next(row for row in boards[1].rows if row.name == "maps:wide").result.scores == alone.scores
    assert boards[1].baselines["gold standard"]["sauc"] == gold.scores["sauc"]


def test_the_record_of_a_category_names_the_run_that_gives_its_numbers(stored, tmp_path, monkeypatch):
    whole, news, *_ = (
        board.rows[0].result.to_dict()
        for board in salzoo.leaderboard(stored.films, by="category", models=["maps:wide"]).boards
    )
    monkeypatch.setenv("SALZOO_HOME", str(shutil.copytree(stored.home, tmp_path / "copy")))
    (repeated,) = json.loads(cli(*shlex.split(news["command"])[1:], "--json").out)
    assert repeated == json.loads(json.dumps(news))
    assert news["key"] != whole["key"]


def test_no_command_repeats_a_part_of_a_run_with_a_gold_model(stored):
    manifest = salzoo.stored_results(stored.films)[0].manifest
    identity = structs.replace(manifest.identity, gold_model=manifest.identity)
    manifest = structs.replace(manifest, identity=identity)
    assert manifest.exact_command
    assert manifest.only(["clip0"]).exact_command is None


def test_run_takes_several_datasets(study, install, tmp_path):
    install("set", "def load(request):\n    return read_folder(request.root)", kind="dataset")
    other = write_study(tmp_path / "other", videos=4, frames=2)
    arguments = "run", "uniform", study, "set", "--metrics", "ig", "--data", f"set={other}"
    assert re.findall(r"^(\w+) · .* (\d) videos", cli(*arguments).out, re.MULTILINE) == [("study", "3"), ("set", "4")]
    assert [record["dataset"] for record in json.loads(cli(*arguments, "--json").out)] == ["study", "set"]
    assert "--data NAME=PATH" in cli(*arguments[:-1], other).err
    assert "there are several" in cli(*arguments, "--videos", "clip0").err
    assert "Unknown dataset" in cli("run", "centerbias", f"{study},hevc_eye").err
    assert [result.model for result in salzoo.stored_results(study)] == ["uniform"]


@pytest.mark.parametrize("options", [[], ["--metrics", "cc"], ["--by", "category"]])
def test_the_csv_has_the_rows_and_the_numbers_of_the_page(stored, options):
    lines = lines_of(cli("leaderboard", stored.films, *options, "--format", "csv").out)
    page = cli("leaderboard", stored.films, *options, "--format", "markdown").out
    shown = re.findall(r"\| (maps:\S+|centre bias|gold standard) \|", page)
    assert [line["model"] for line in lines if line["board"] == "1"] == shown
    metric = "cc" if "cc" in options else "ig"
    assert all(f"{float(line[metric]):z.3f}" in page for line in lines)
    assert ("gold standard" in shown) == (metric == "ig")


def test_no_row_is_empty_or_doubled_and_judds_auc_has_its_name(study):
    shown = cli("run", "uniform", study, "--metrics", "auc", "--protocol", "dhf1k").out
    assert re.search(r" AUC-J\n.*\nuniform .*\ncentre bias +\d.*\n\n", shown)
    both = cli("run", "uniform,centerbias", study, "--protocol", "dhf1k"), cli("leaderboard", study)
    for output in (*both, cli("compare", "uniform", "centerbias", study)):
        assert "AUC-J" in output.out and "centerbias" in output.out and not re.search("centre bias  ", output.out)


def test_the_best_of_each_column_is_bold_with_less_kld_being_better(stored):
    ranked = salzoo.leaderboard(stored.films)
    page, source = ranked.format("markdown"), ranked.format("latex")
    for metric, pick in (("nss", max), ("kld", min)):
        best = pick(row.result.scores[metric].value for row in ranked.boards[0].rows)
        assert f"**{best:.3f}**" in page and rf"\textbf{{\boldmath {best:.3f}}}" in source
    assert not re.search(r"(astray|centre bias|gold standard).*(\*\*|textbf)", page + source)
    assert r"NSS$\uparrow$" in source and r"KLD$\downarrow$" in source


def test_p_values_are_the_paired_t_tests(stored):
    comparison = salzoo.compare("maps:sharp", "maps:wide", stored.films)
    first, second = (salzoo.evaluate(maps, stored.films).per_video() for maps in stored.four[:2])
    for metric in ("ig", "nss", "kld"):
        assert comparison.metrics[metric].p == pytest.approx(stats.ttest_rel(first[metric], second[metric]).pvalue)
    shown = cli("compare", "maps:sharp", "maps:wide", stored.films, "--metrics", "ig,cc", "--format", "csv").out
    assert [float(line["p"]) for line in lines_of(shown)] == [comparison.metrics[m].p for m in ("ig", "cc")]


def test_holms_correction():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.6, 0.7]) == [1, 1] and holm([]) == []


def test_one_model_is_compared_with_all_others(stored):
    lines = lines_of(cli("compare", "maps:wide", stored.sweep, "--format", "csv").out)
    assert {line["model_b"] for line in lines} == {f"maps:{name}" for name in LONG}
    p, corrected = ([float(line[name]) for line in lines] for name in ("p", "p_holm"))
    assert corrected == holm(p) and any(one < 0.05 < other for one, other in zip(p, corrected, strict=True))
    assert [bool(line["better"]) for line in lines] == [value < 0.05 for value in corrected]
    chosen = salzoo.compare("maps:wide", stored.twelve[:2], stored.sweep, metrics=["nss", "cc"])
    assert len(chosen.pairs) == len(chosen.tables()) == 2 and "Holm p" in chosen.format("markdown")


def test_a_line_says_if_no_model_beats_the_centre_bias(stored):
    assert "No model beats the centre bias in IG." in str(salzoo.leaderboard(stored.films, models=["maps:astray"]))
    assert "beats the centre bias" not in str(salzoo.leaderboard(stored.films))


@pytest.mark.parametrize(
    ("headroom", "message"),
    [([0.02] * 7, "too close to zero"), ([2, -1, -1, 0, 3, -1, 0], "too close to zero"), ([0.3] * 7, "no ceiling")],
)
def test_a_line_says_where_ige_means_nothing(stored, headroom, message):
    result = salzoo.evaluate(stored.four[1], stored.films)
    assert not list(warnings([result], ["ige"]))
    videos = {
        name: replace(video, sums={**video.sums, "gold": np.add(video.sums["centerbias"], (bits * video.n_points, 0))})
        for (name, video), bits in zip(result.videos.items(), headroom, strict=True)
    }
    assert re.search(f"IGE means nothing here: .*{message}", " ".join(str(replace(result, videos=videos)).split()))
    assert not list(warnings([replace(result, videos=videos)], ["ig"]))


@pytest.mark.slow
def test_the_calibration_note_names_every_metric_that_changed(stored, tmp_path, monkeypatch):
    monkeypatch.setenv("SALZOO_HOME", str(tmp_path / "other"))
    maps = shutil.copytree(stored.twelve[0], tmp_path / "bytes")
    for path in maps.iterdir():
        np.save(path, (np.load(path) * 250).astype(np.uint8))
    plain, default, full = (salzoo.evaluate(maps, stored.sweep, calibrate=how) for how in (False, None, True))
    for result in (default, full):
        (note,) = (line for line in result.table().notes if line.startswith("§"))
        changed = {m.upper() for m in result.metrics if result.scores[m].value != plain.scores[m].value}
        assert {name.upper() for name in re.findall(r"s?[A-Z]{2,}", note)} == changed
    assert "IGE only; if it is named (calibrated), its AUC" in " ".join(str(salzoo.leaderboard(stored.sweep)).split())


@pytest.mark.parametrize(
    "command",
    [
        "run {twelve} {sweep}",
        "run {four},gold {films}",
        "leaderboard {sweep}",
        "leaderboard {films} {sweep}",
        "leaderboard {films} --by category --metrics ig,ige,auc,nss,cc",
        "compare maps:wide {sweep}",
        "compare maps:…lr0.1-seed1-… maps:…lr0.1-seed2-… {sweep}",
        "results list {sweep}",
    ],
)
def test_tables_read_at_80_columns(stored, command, monkeypatch):
    words = vars(stored) | {name: ",".join(map(str, getattr(stored, name))) for name in ("four", "twelve")}
    arguments = [word.format(**words) for word in command.split()]
    monkeypatch.setenv("COLUMNS", "400")
    wide = cli(*arguments).out
    monkeypatch.setenv("COLUMNS", "80")
    narrow = cli(*arguments).out
    assert wide and max(map(len, narrow.splitlines())) <= 80
    assert {word for word in wide.split() if re.fullmatch(r"[-±<\d.%]+", word)} <= set(narrow.split())
    assert set(re.findall(r"lr[\d.]+-seed\d+", wide)) == set(re.findall(r"lr[\d.]+-seed\d+", narrow))


@needs_latex
@pytest.mark.parametrize("options", ["", "twocolumn"])
def test_every_table_fits_a_page(stored, tmp_path, options):
    records = [
        salzoo.leaderboard(stored.films),
        salzoo.leaderboard(stored.sweep),
        salzoo.leaderboard([stored.films, stored.sweep], metrics=["ig", "ige", "auc", "nss", "cc"], intervals=False),
        salzoo.leaderboard(stored.films, by="category"),
        salzoo.compare("maps:wide", "maps:sharp", stored.films),
        salzoo.compare("maps:wide", None, stored.sweep),
    ]
    floats = (f"\\begin{{table}}\n{record.format('latex')}\n\\end{{table}}" for record in records)
    printed = compile_paper(tmp_path, "\n".join(floats), options).text
    assert all(text in printed for text in ("KLD↓", "α-net", "lr0.001-seed12", "Holm p", "jackknife"))  # noqa: RUF001


def test_a_board_without_any_number_is_refused(study):
    salzoo.evaluate("uniform", study, metrics=["ll"])
    refused = cli("leaderboard", study, "--metrics", "cc")
    assert refused.code == 2 and "No result has CC: it was not asked for" in refused.err
