import json
import re
import sys
from pathlib import Path

import pytest

import salzoo
from salzoo.core.plugins import read_registry, registry
from support import cli, run

HEAVY = """
import sys
from salzoo.cli import app
try:
    app(sys.argv[1:])
finally:
    assert not {"torch", "numpy"} & set(sys.modules)
"""


@pytest.mark.parametrize("arguments", [["list"], ["--help"], ["run", "--help"], ["info", "vinet-e"], ["cache"]])
def test_listing_imports_neither_torch_nor_numpy(arguments):
    done = run([sys.executable, "-c", HEAVY, *arguments])
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("arguments", [("list", "models"), ("info", "unisal")])
def test_list_and_info_say_which_model_to_pick(arguments):
    text = " ".join(cli(*arguments).out.split())
    assert "For video and pictures, pick saljepa." in text and "For speed, pick tinyhd:m-quarter." in text


def test_every_public_name_resolves():
    assert all(getattr(salzoo, name).__doc__ for name in dir(salzoo) if name not in ("hookimpl", "StateDict"))


def test_every_registry_entry_is_announced_and_loads():
    models = {model["name"] for model in json.loads(cli("list", "models", "--json").out)}
    assert models == {spec.label for spec in registry().models}
    assert {dataset.name for dataset in salzoo.list_datasets()} == {spec.name for spec in registry().datasets}
    for spec in (*registry().models, *registry().datasets):
        assert callable(spec.load())
        assert spec.summary and spec.licence and spec.citation and spec.verified


def test_bundled_plugins_use_only_the_public_api():
    sources = list((Path(__file__).parents[2] / "plugins").rglob("*.py"))
    assert sources
    assert [path for path in sources if re.search(r"(from|import) salzoo\.", path.read_text())] == []


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["run", "tinyhdd", "demo"], "Did you mean tinyhd"),
        (["run", "tinyhd:m-quater", "demo"], "tinyhd:m-quarter"),
        (["run", "uniform", "hevc_eye"], "Did you mean hevc-eye"),
        (["info", "Salfom"], "Did you mean salfom"),
        (["run", "uniform", "demo", "--metrics", "nsss"], "Did you mean nss"),
        (["run", "uniform", "demo", "--protocol", "dhf"], "Did you mean dhf1k"),
        (["run", "uniform", "itti-motion", "demo"], "itti-motion is a model, not a dataset"),
        (["run", "demo", "demo"], "demo is a dataset, not a model"),
        (["run", "uniform", "clip.mp4"], "use: salzoo predict"),
        (["info", "."], "salzoo check ."),
    ],
)
def test_an_unknown_name_suggests_near_matches(arguments, hint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clip.mp4").touch()
    result = cli(*arguments)
    assert result.code == 2
    assert hint in result.err


def test_names_joined_by_commas_are_for_the_shell():
    with pytest.raises(salzoo.SalzooError, match="given as a list"):
        salzoo.evaluate("itti-motion,uniform", "demo")


def test_version_and_short_help():
    assert cli("--version").out == f"salzoo {salzoo.__version__}\n"
    assert "Score models" in cli("run", "-h").out


@pytest.mark.parametrize("fault", ["raise ImportError('no cuda')", "raise SystemExit('no cuda')"])
def test_a_broken_plugin_is_reported_and_breaks_nothing(install, fault):
    install("broken", before=fault)
    install("sound")
    result = cli("list")
    assert (result.code, "sound" in result.out) == (0, True)
    assert re.search("plugin_broken failed to load.*no cuda", result.err)
    assert "no cuda" in cli("info", "sound").out + cli("run", "broken", "demo").err


def test_a_name_claimed_twice_is_an_error_for_that_name_only(install):
    install("uniform", package="plugin_rival")
    assert re.search("claimed by plugin_rival .* and salzoo_baselines", cli("info", "uniform").err)
    assert "claimed by" in cli("list").err
    assert cli("info", "centerbias").code == 0


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{loader: 'a:b', futur: 3}", "entry 'net'.*`futur`"),
        ("{loader: 'a:b', variants: {big: {past: -1}}}", r"entry 'net:big'.*\$.past"),
        ("{summary: x}", "entry 'net'.*`loader`"),
        ("{loader: 'a:b', variants: [s]}", "entry 'net'.*`variants`"),
    ],
)
def test_a_registry_error_names_the_entry_and_field(tmp_path, entry, message):
    (tmp_path / "registry.yaml").write_text(f"models: {{net: {entry}}}")
    with pytest.raises(salzoo.SalzooError, match=message):
        read_registry(tmp_path / "registry.yaml")


def test_community_plugins_are_listed_with_their_install_line(tmp_path, monkeypatch):
    (tmp_path / "registry.yaml").write_text("community: [{name: gazer, summary: A model, install: salzoo-gazer}]")
    monkeypatch.setenv("SALZOO_REGISTRY", str(tmp_path / "registry.yaml"))
    assert all("pip install salzoo-gazer" in cli("list", *kind).out for kind in ([], ["plugins"]))


@pytest.mark.parametrize(
    ("words", "offered"), [("run uniform,tinyhd:m-", "uniform,tinyhd:m-quarter"), ("run uniform he", "hevc-eye")]
)
def test_shell_completion_offers_names(monkeypatch, words, offered):
    monkeypatch.setenv("_SALZOO_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"salzoo {words}")
    monkeypatch.setenv("COMP_CWORD", str(len(words.split())))
    assert run([sys.executable, "-m", "salzoo"]).stdout.split() == [offered]


def test_clearing_spares_tuned_models_and_the_users_files(salzoo_home):
    kept = [salzoo_home / "results/mine.csv", salzoo.home("finetuned") / "a/b/w", salzoo.home("datasets") / "x.yaml"]
    gone = salzoo.home("results") / "records/r.npz"
    for path in (*kept, gone):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("12345")
    assert {usage.kind: usage.size for usage in salzoo.cache_usage()}["results"] == 5
    assert cli("cache", "--clear", "results,finetuned").code == 2
    assert gone.exists()
    assert cli("cache", "--clear", "results,datasets").code == 0
    assert [path.exists() for path in (*kept, gone)] == [True, True, True, False]
    salzoo.clear_cache("a:b")
    assert not kept[1].exists()
