"""What must hold of a workflow's bytes before any of them is executed."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path

from evidence.errors import Refused
from orchestrator.engine.verdicts import Profile

_DIAGNOSTICS_SHOWN = 10


def vet(path: Path, source: bytes, expect_sha256: str | None) -> Profile | None:
    """Returns the profile that the source declares, and keeps to."""
    if expect_sha256 is not None:
        if not isinstance(expect_sha256, str) or not re.fullmatch(r"[0-9a-fA-F]{64}", expect_sha256):
            raise Refused(
                "bad-option", f"--expect-sha256 takes the 64 hex digits that this prints: fanfold check {path}"
            )
        if (found := hashlib.sha256(source).hexdigest()) != expect_sha256.lower():
            message = (
                f"{path} has the SHA-256 {found}, not the one expected. Review it again, then give the new digest."
            )
            raise Refused("source-changed", message)
    profile = _declared(source) if b"profile" in source else None
    if profile:
        enforce(path, source, profile)
    return profile


def enforce(path: Path, source: bytes | Path, profile: Profile) -> None:
    from orchestrator.authoring.checker import check

    errors = [found for found in check(source, profile).diagnostics if found.severity == "error"]
    if errors:
        lines = [f"{path.name}:{error}" for error in errors[:_DIAGNOSTICS_SHOWN]]
        opening = f"{path} declares the {profile} profile, and has {len(errors):,} error(s)."
        raise Refused("profile-violation", "\n".join([opening, *lines, f"Correct them, then: fanfold check {path}"]))


def _declared(source: bytes) -> Profile | None:
    from orchestrator.authoring.checker import declared_profile
    from orchestrator.authoring.source.program import program_of

    with suppress(Refused):  # the import will say what is wrong with it
        return declared_profile(program_of(source))
    return None
