"""Picks one domain's tensors out of a published file, which holds four, and gives them our names."""

import re

import salzoo

_DOMAIN = re.compile(r"(?:\.bn)?_(dhf1k|hollywood|ucfsports|salicon)\b", re.IGNORECASE)
_UNEXPANDED = r"^(cnn\.features\.1|post_cnn\.inv_res)\.conv\."
_CELL = r"^rnn\.cell_list\.0\."

# The first rule that matches a key applies. These make flat lists of layers into torchvision's blocks.
_BLOCKS = [
    (_UNEXPANDED + r"3\.", r"\1.conv.1."),
    (_UNEXPANDED + r"4\.", r"\1.conv.2."),
    *(
        (rf"\.conv\.{flat}\.", f".conv.{nested}.")
        for flat, nested in {0: "0.0", 1: "0.1", 3: "1.0", 4: "1.1", 6: "2", 7: "3"}.items()
    ),
]
_NAMES = {
    "cnn.features.": "backbone.",
    "coarse_gaussians": "priors.gaussians",
    ".inv_res.": ".",
    ".expansion.": ".0.",
    ".reduction.": ".1.",
    "adaptation.0.": "adaptation.",
}
# For each gate: its letter in gains and biases, its name in norms, and the suffix of its convolutions.
_GATES = {"reset": ("r", "r", "_r"), "update": ("z", "z", "_z"), "candidate": ("h", "out", "")}


def _gru_rules() -> list[tuple[str, str]]:
    rules = []
    for gate, (letter, norm, suffix) in _GATES.items():
        rules.append((f"b_{letter}", f"{gate}.bias"))
        for term, source, conv in (("input", "x", "w"), ("state", "h", "u")):
            rules += [
                (f"a_{letter}_{source}", f"{gate}.{term}.gain"),
                (f"{conv}{suffix}.conv_dw", f"{gate}.{term}.conv.0.0"),
                (f"{conv}{suffix}.sep_bn", f"{gate}.{term}.conv.0.1"),
                (f"{conv}{suffix}.conv_sep", f"{gate}.{term}.conv.1"),
                (f"norm_{norm}_{source}", f"{gate}.{term}.conv.2"),
            ]
    return [(_CELL + re.escape(theirs), f"rnn.{ours}") for theirs, ours in rules]


def translate(checkpoint: salzoo.StateDict, domain: str, recurrent: bool) -> salzoo.StateDict:
    """Leaves out the other domains, the dropout mask, and the GRU unless the model is `recurrent`."""
    rules = [(re.compile(pattern), ours) for pattern, ours in _BLOCKS + _gru_rules()]
    unused = ("rnn.cell_list.0.drop_mask",) if recurrent else ("rnn.", "post_rnn.")
    state = {}
    for key, tensor in checkpoint.items():
        owner = _DOMAIN.search(key)
        if key.startswith(unused) or (owner and owner[1].lower() != domain.lower()):
            continue
        key = _DOMAIN.sub("", key)
        key = next((pattern.sub(ours, key) for pattern, ours in rules if pattern.search(key)), key)
        for theirs, ours in _NAMES.items():
            key = key.replace(theirs, ours)
        state[key] = tensor
    return state
