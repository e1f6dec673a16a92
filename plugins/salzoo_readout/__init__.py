"""salzoo's own model: a small readout of a frozen timm backbone and of motion."""

import salzoo


@salzoo.hookimpl
def salzoo_models() -> list[salzoo.ModelSpec]:
    return salzoo.bundled_models(__name__)
