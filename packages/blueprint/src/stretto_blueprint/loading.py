"""From a file or text to a checked `BlueprintSpec`. Nothing that a blueprint names is imported."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stretto_blueprint.environment import substitute
from stretto_blueprint.errors import BlueprintError, ValidationIssue
from stretto_blueprint.findings import Findings
from stretto_blueprint.schema import (
    AgentSpec,
    BlueprintSpec,
    GuardrailSpec,
    ProviderBindingSpec,
    Section,
    ToolSpec,
    WorkflowSpec,
)
from stretto_blueprint.source import LoadLimits, References, Source, parse
from stretto_blueprint.validation import check_spec
from stretto_protocols import ConfigError, encoding_of

_LIMITS = LoadLimits()

_BLANKS: dict[str, tuple[type[Section], dict[str, Any]]] = {
    "providers": (ProviderBindingSpec, {}),
    "tools": (ToolSpec, {}),
    "guardrails": (GuardrailSpec, {}),
    "agents": (AgentSpec, {"prompt": ""}),
    "workflows": (WorkflowSpec, {"pattern": ""}),
}


def load_blueprint(
    path: str | os.PathLike[str],
    *,
    validate: bool = True,
    env: Mapping[str, str] = os.environ,
    allow_unset: bool = False,
    limits: LoadLimits = _LIMITS,
) -> BlueprintSpec:
    """Read a YAML or JSON file, or raise a `BlueprintError` with every error in it.

    With `validate=False` only its shape is checked, and `BlueprintValidator` finds the rest. `env` fills in
    `${NAME}`. With `allow_unset` a name that it lacks stays as written, and only a real run is refused.
    """
    return _checked(*_read_file(Path(path), env, limits), validate, allow_unset)


def validate_file(path: str | os.PathLike[str], *, limits: LoadLimits = _LIMITS) -> list[ValidationIssue]:
    """Every error and warning of a file, in its order, even if it cannot be loaded."""
    try:
        spec, findings = _read_file(Path(path), os.environ, limits)
    except BlueprintError as error:
        return error.issues
    check_spec(spec, findings)
    findings.unset_variables("warning")
    return findings.in_order()


def _read_file(path: Path, env: Mapping[str, str], limits: LoadLimits) -> tuple[BlueprintSpec, Findings]:
    try:
        with path.open("rb") as file:
            content = file.read(limits.max_bytes + 1)
        if content.startswith(b"PK\x03\x04"):
            raise _unreadable(
                str(path), "This is an archive. For an Agent Unit's blueprint, unpack it first."
            )
        _check_size(content, str(path), limits)
        text = content.decode(encoding_of(content))
    except OSError as error:
        raise _unreadable(str(path), f"Cannot read the file: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise _unreadable(str(path), "This is not UTF-8 text. Save the file as UTF-8.") from None
    fmt = "json" if path.suffix.lower() == ".json" else "yaml"
    return _read(text, fmt, str(path), path.resolve().parent, env, limits)


def load_blueprint_from_str(
    text: str,
    fmt: str = "yaml",
    *,
    name: str = "<blueprint>",
    folder: str | os.PathLike[str] | None = None,
    validate: bool = True,
    env: Mapping[str, str] | None = None,
    allow_unset: bool = False,
    limits: LoadLimits = _LIMITS,
) -> BlueprintSpec:
    """As `load_blueprint`. Errors call the text `name`, and Python files are looked for in `folder`.

    Text may be someone else's, so it reads no variable unless it is given an `env`.
    """
    if fmt not in ("yaml", "yml", "json"):
        raise ConfigError(f"fmt is 'yaml' or 'json', not {fmt!r}.")
    _check_size(text.encode("utf-8", "replace"), name, limits)
    return _checked(
        *_read(text, fmt, name, None if folder is None else Path(folder), env or {}, limits),
        validate,
        allow_unset,
    )


def _read(
    text: str, fmt: str, name: str, folder: Path | None, env: Mapping[str, str], limits: LoadLimits
) -> tuple[BlueprintSpec, Findings]:
    root, duplicates = parse(text, name, fmt == "json", limits)
    references, data = References(), root.data()
    # Its other keys may mean anything, so errors about them would mislead.
    if re.fullmatch(r"stretto/v(?!1\Z)[1-9]\d{0,5}", version := str(data.get("api_version"))):
        raise _unreadable(
            name, f"Its api_version is '{version}', and this Stretto reads 'stretto/v1'. Upgrade it."
        )
    if data.get("api_version") != "pyagent/v1" and "$" in text:
        root = substitute(root, env, references)
        data = root.data()
    findings = Findings(Source(name, folder, root, references))
    findings.issues, findings.errors = duplicates, len(duplicates)
    for at, variable in references.exposed:
        findings.add(at, f"{variable} is named like a secret, and this text is shown or sent to models.")
    spec: BlueprintSpec = findings.read_model(BlueprintSpec, data) or _salvage(data, findings.source)
    spec._source = findings.source
    return spec, findings


def _checked(spec: BlueprintSpec, findings: Findings, validate: bool, allow_unset: bool) -> BlueprintSpec:
    if not allow_unset:
        findings.unset_variables("error")
    if validate:
        check_spec(spec, findings)
    findings.raise_errors()
    return spec


def _salvage(data: dict[str, Any], source: Source) -> BlueprintSpec:
    """What can be read of a spec with a wrong shape, so that its other errors are found in the same pass.

    An entry that cannot be read becomes a blank, which keeps its name defined.
    """
    sections: dict[str, Any] = {}
    quiet = Findings(source)
    for section, (model, blank) in _BLANKS.items():
        entries = data.get(section)
        sections[section] = {}
        for name, entry in entries.items() if isinstance(entries, dict) else ():
            fields = entry if isinstance(entry, dict) else {}
            known = {key: value for key, value in fields.items() if key in model.model_fields}
            sections[section][name] = quiet.read_model(model, known) or model.model_construct(**blank)
    return BlueprintSpec.model_construct(**sections)


def _check_size(content: bytes, name: str, limits: LoadLimits) -> None:
    if len(content) > limits.max_bytes:
        raise _unreadable(name, f"This is larger than max_bytes={limits.max_bytes}.")


def _unreadable(name: str, message: str) -> BlueprintError:
    return BlueprintError([ValidationIssue("", message, file=name)])
