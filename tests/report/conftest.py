from types import SimpleNamespace

import pytest

import salzoo
from export.spots import write_model, write_study
from salzoo.report.site import write_report

from .hostile import MAPS, STUDY, VIDEOS


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The report of a study in which the dataset, its videos and one model have hostile names."""
    root = tmp_path_factory.mktemp("site")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SALZOO_HOME", str(root / "home"))
        study, bright = write_study(root / STUDY, VIDEOS), write_model(root, "bright_for_report")
        salzoo.predict("uniform", study, root / MAPS)
        results = salzoo.evaluate([bright, "centerbias", root / MAPS], study)
        index = write_report(study, root / "out #1", moments=2)
    (chapter,) = (path for path in index.parent.glob("[!.]*") if path.is_dir())
    return SimpleNamespace(index=index, chapter=chapter, results=results)
