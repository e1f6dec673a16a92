"""The outcome of checking a model."""

import msgspec

from salzoo.core.table import Table


class Finding(msgspec.Struct, frozen=True):
    """One check. `fault` says what is wrong and how to fix it, and is None if the check passed."""

    check: str
    fault: str | None


class Conformance(msgspec.Struct, frozen=True):
    """Every check of one model. It is true if all passed, so a test can assert it."""

    model: str
    findings: tuple[Finding, ...]

    def __bool__(self) -> bool:
        return not any(finding.fault for finding in self.findings)

    def __repr__(self) -> str:
        rows = [[f.check, "FAILED" if f.fault else "ok", f.fault or ""] for f in self.findings]
        verdict = "passes every check" if self else "fails"
        return str(Table(f"{self.model} {verdict}", ["check", "result", ""], rows, labels=3))
