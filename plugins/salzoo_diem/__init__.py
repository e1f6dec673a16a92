"""The DIEM dataset."""

import salzoo


@salzoo.hookimpl
def salzoo_datasets() -> list[salzoo.DatasetSpec]:
    return salzoo.bundled_datasets(__name__)
