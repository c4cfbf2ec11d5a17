"""The commands for runtime adapters and Agent Units."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stretto_blueprint.cli import options

if TYPE_CHECKING:
    from stretto_blueprint import AdapterResult, BlueprintIR, CompileDiagnostic, RuntimeAdapter

Source = Annotated[Path, typer.Argument(metavar="FILE", help="A blueprint, or an Agent Unit (.zip).")]
Archive = Annotated[Path, typer.Argument(metavar="ARCHIVE", help="An Agent Unit.")]
Adapter = Annotated[
    str | None,
    typer.Option(
        "--adapter", metavar="NAME", help="The engine. By default package.runtime, or else stretto."
    ),
]
Waive = Annotated[
    list[str] | None,
    typer.Option("--waive", metavar="CODES", help="Go ahead without the features of these diagnostics."),
]


def add_commands(app: typer.Typer) -> None:
    for command in (adapters, adapter_template, execute, package, verify, unpack):
        app.command()(command)
    app.command("compile")(compile_)


def adapters(json: options.Json = False) -> None:
    """List the engines that a blueprint can run on."""
    from stretto_blueprint import AdapterRegistry
    from stretto_blueprint.cli import terminal

    with terminal.reporting(json):
        rows: list[dict[str, Any]] = [
            {
                "name": name,
                "capabilities": [flag.name for flag in each.capabilities],
                "missing": each.missing(),
            }
            for name, each in AdapterRegistry.discover(installed_only=False).items()
        ]
        if json:
            terminal.show_json(rows)
            return
        for row in rows:
            absent = f"not installed: uv pip install {' '.join(row['missing'])}"
            terminal.show(f"{row['name']:<17} {absent if row['missing'] else ', '.join(row['capabilities'])}")


def adapter_template(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="The engine's name.")] = None,
    framework: Annotated[str | None, typer.Option("--framework", metavar="NAME", help="The same.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The folder. By default NAME.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Write a package for a new adapter, with its conformance test."""
    from stretto_blueprint import write_adapter_template
    from stretto_blueprint.cli import terminal

    if not (engine := name or framework):
        raise typer.BadParameter("Name the engine.", param_hint="NAME")
    with terminal.reporting(json):
        files = [str(path) for path in write_adapter_template(engine, output or engine)]
        if json:
            terminal.show_json({"status": "written", "files": files})
            return
        terminal.show("\n".join(files))


def compile_(
    file: Source,
    adapter: Adapter = None,
    waive: Waive = None,
    simulate: Annotated[bool, typer.Option("--simulate", help="Build on stand-ins; import nothing.")] = False,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    price: options.Price = None,
    json: options.Json = False,
) -> None:
    """Build a blueprint for an engine, and list what the engine cannot honour. No model is called."""
    from stretto_blueprint.cli import terminal

    with terminal.reporting(json):
        given = {
            "simulate": simulate,
            "model": model,
            "base_url": base_url,
            "price": options.read_price(price),
        }
        with _loaded(file, adapter, waive, given) as (engine, ir):
            found = engine.diagnose(ir)
            # What the file alone shows is reported even where the engine is not installed.
            if not engine.unwaived(found):
                with engine.compile(ir) as compiled:
                    found = list(compiled.diagnostics)
        stops = engine.unwaived(found)
        patterns = {name: workflow.pattern for name, workflow in ir.workflows.items()}
        if json:
            status = "unsupported" if stops else "compiled"
            rows = [_row(each, each.code in engine.waived) for each in found]
            terminal.show_json(
                {"status": status, "adapter": engine.name, "workflows": patterns, "diagnostics": rows}
            )
        for each in found:
            if each not in stops:
                terminal.say(f"{'Waived' if each.code in engine.waived else 'Note'}: {each}")
        if stops:
            from stretto_blueprint import UnsupportedFeatureError

            terminal.say(str(UnsupportedFeatureError(engine.name, stops)))
            raise typer.Exit(terminal.BAD_INPUT)
        if not json:
            terminal.show(
                f"{ir.name} compiles on {engine.name}, with {terminal.counted(len(ir.agents), 'agent')}."
            )
            for name, pattern in patterns.items():
                terminal.show(f"  {name}: {pattern}")


def execute(
    file: Source,
    workflow: Annotated[str, typer.Argument(metavar="WORKFLOW")],
    input: Annotated[str, typer.Argument(metavar="INPUT", help="The task, or - to read it from stdin.")],
    adapter: Adapter = None,
    waive: Waive = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    price: options.Price = None,
    json: options.Json = False,
) -> None:
    """Run a workflow of a blueprint or an Agent Unit on an engine. The run is not stored."""
    from stretto_blueprint.cli import terminal
    from stretto_protocols import Usage

    with terminal.reporting(json):
        given = {
            "workflows": [workflow],
            "model": model,
            "base_url": base_url,
            "price": options.read_price(price),
        }
        with _loaded(file, adapter, waive, given) as (engine, ir):
            result = run_unstored(engine, ir, workflow, options.read_task(input))
        if json:
            data = {"status": "done", "adapter": engine.name, "output": result.output, "usage": result.usage}
            terminal.show_json(data)
            return
        terminal.show_answer(result.output)
        if result.usage:
            terminal.say(f"{engine.name} · {terminal.usage_line(Usage.from_dict(result.usage))}")


def run_unstored(engine: RuntimeAdapter, ir: BlueprintIR, workflow: str, task: str) -> AdapterResult:
    import asyncio
    import sys
    from contextlib import redirect_stdout

    from stretto_blueprint import RuntimeGraph
    from stretto_blueprint.adapters.base import concerning
    from stretto_protocols import RunPaused, StrettoError

    engine.refuse_unwaived(concerning(ir, workflow, engine.diagnose(ir)))
    # Engines and tools print, and stdout is for the answer.
    with redirect_stdout(sys.stderr), engine.compile(ir) as compiled:
        engine.refuse_unwaived(compiled.diagnostics_for(workflow))
        if isinstance(compiled.handle, RuntimeGraph):
            compiled.handle.check_setup()
        try:
            return asyncio.run(engine.run(compiled, workflow, task))
        except RunPaused as pause:
            raise StrettoError(
                f"The run needs a person: {pause.pending[0].prompt}\nIt is not stored, "
                "so it cannot wait. Use `stretto run --adapter stretto`."
            ) from None


def make_adapter(name: str, waive: list[str] | None, given: dict[str, Any]) -> RuntimeAdapter:
    from stretto_blueprint import AdapterRegistry

    adapter = AdapterRegistry.get(name, installed_only=False)
    codes = [code for each in waive or () for code in each.replace(",", " ").split()]
    return adapter(**{key: value for key, value in given.items() if value}).waive(*codes)


def package(
    file: options.File,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the archive.")] = Path(
        "dist"
    ),
    include: Annotated[
        list[str] | None, typer.Option("--include", metavar="PATTERN", help="Add these files too.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Pack a blueprint and the Python that it needs into an Agent Unit. Nothing is imported."""
    from stretto_blueprint import load_blueprint, package_blueprint
    from stretto_blueprint.cli import terminal
    from stretto_protocols import encoding_of

    with terminal.reporting(json):
        spec, content = load_blueprint(file, env={}, allow_unset=True), file.read_bytes()
        text = content.decode(encoding_of(content))
        archive = package_blueprint(spec, text, file, output, include=include or ())
        if json:
            terminal.show_json({"status": "packaged", "archive": str(archive)})
            return
        terminal.show(str(archive))


def verify(archive: Archive, json: options.Json = False) -> None:
    """Check that an Agent Unit is whole and safe to unpack, and list its files. Nothing is imported."""
    from stretto_blueprint import verify_unit
    from stretto_blueprint.cli import terminal

    with terminal.reporting(json):
        unit = verify_unit(archive)
        if json:
            terminal.show_json({"status": "valid", **unit.model_dump()})
            return
        terminal.show(f"{unit.name} {unit.version} is intact. Runtime: {unit.runtime}.")
        for line in [
            *(f"  file {name}" for name in unit.files),
            *(f"  needs {x}" for x in unit.dependencies),
        ]:
            terminal.show(line)


def unpack(
    archive: Archive,
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A new or empty folder.")],
    json: options.Json = False,
) -> None:
    """Verify an Agent Unit, write out its files, and print the path of its blueprint."""
    from stretto_blueprint import unpack_unit
    from stretto_blueprint.cli import terminal

    with terminal.reporting(json):
        blueprint = str(unpack_unit(archive, folder).blueprint)
        if json:
            terminal.show_json({"status": "unpacked", "blueprint": blueprint})
            return
        terminal.show(blueprint)


@contextmanager
def _loaded(
    file: Path, name: str | None, waive: list[str] | None, given: dict[str, Any]
) -> Iterator[tuple[RuntimeAdapter, BlueprintIR]]:
    from contextlib import ExitStack

    from stretto_blueprint import AdapterRegistry, BlueprintIR, load_blueprint, open_unit

    with ExitStack() as stack:
        if file.suffix.lower() == ".zip":
            file = stack.enter_context(open_unit(file)).blueprint
        spec = load_blueprint(file, allow_unset=True)  # a real build refuses what is unset
        yield (
            make_adapter(name or AdapterRegistry.runtime_of(spec), waive, given),
            BlueprintIR.from_spec(spec),
        )


def _row(diagnostic: CompileDiagnostic, waived: bool) -> dict[str, Any]:
    code, path, detail = diagnostic.code, diagnostic.path, diagnostic.detail
    return {"code": code.code, "severity": code.severity, "path": path, "detail": detail, "waived": waived}
