"""Beihang University's datasets: hevc-eye, muvfet and ledov."""

import salzoo


@salzoo.hookimpl
def salzoo_datasets() -> list[salzoo.DatasetSpec]:
    return salzoo.bundled_datasets(__name__)
