"""SalTempto, from the Hugging Face hub."""

import salzoo


@salzoo.hookimpl
def salzoo_datasets() -> list[salzoo.DatasetSpec]:
    return salzoo.bundled_datasets(__name__)
