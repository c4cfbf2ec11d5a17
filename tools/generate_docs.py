"""Writes the pages that would drift if they were written by hand: `uv run tools/generate_docs.py`.

docs/index.md and the site's navigation come from the README, and docs/reference/ from the packages'
READMEs and the code. With --check it writes nothing, and fails if a page is out of date.
"""

import importlib
import json
import posixpath
import re
import sys
from itertools import takewhile
from pathlib import Path

import griffe
import typer

ROOT = Path(__file__).resolve().parent.parent
PACKAGES = sorted(path.parent.name for path in ROOT.glob("packages/*/pyproject.toml"))
LINK = re.compile(r"\[([^\]]*)\]\((?!https?:|#)([^)\s]+)\)")
SITE = """\
# Written by tools/generate_docs.py.
site_name: Stretto
extra: {generator: false}
theme:
  font: false
  features: [content.code.copy, navigation.sections]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}
markdown_extensions: [tables, pymdownx.highlight, pymdownx.superfences, {toc: {permalink: true}}]
nav:
  - Start: index.md
"""


def moved(source, page):
    """A Markdown file's text, for a page of docs/. What lies outside docs/ is no longer a link."""

    def relink(link):
        target = posixpath.normpath(posixpath.join(posixpath.dirname(source), link[2]))
        target = re.sub(r"^packages/(\w+)$", r"docs/reference/\1.md", target)
        if not target.startswith("docs/"):
            return link[1]
        return f"[{link[1]}]({posixpath.relpath(target, posixpath.dirname(page))})"

    return LINK.sub(relink, (ROOT / source).read_text("utf-8"))


def navigation(index):
    lines = []
    for row in index.partition("\n## Manual\n")[2].splitlines():
        if pages := LINK.findall(row):
            lines.append(f"  - {row.split('|')[1].strip()}:")
            lines += [f"      - {json.dumps(title)}: {target}" for title, target in pages]
    return SITE + "\n".join(lines) + "\n"


def table(heads, rows):
    cells = [[" ".join(str(cell).split()).replace("|", "\\|") for cell in row] for row in rows]
    return (
        "\n".join(f"| {' | '.join(row)} |" for row in (heads, ["---"] * len(heads), *cells)) if rows else ""
    )


def blocks(*parts):
    return "\n\n".join(part.strip() for part in parts if part) + "\n"


def summary(thing):
    return thing.docstring.value if thing.docstring else ""


def signature(name, function):
    words, kinds = [], griffe.ParameterKind
    for each in function.parameters:
        if each.kind is kinds.keyword_only and not any(word.startswith("*") for word in words):
            words.append("*")
        stars = {kinds.var_positional: "*", kinds.var_keyword: "**"}.get(each.kind, "")
        word = f"{stars}{each.name}: {each.annotation}" if each.annotation else stars + each.name
        if each.name not in ("self", "cls") and not each.name.startswith("_"):
            words.append(word if stars or each.default is None else f"{word} = {each.default}")
    returns = f" -> {function.returns}" if function.returns and function.name != "__init__" else ""
    start = f"{'async ' * ('async' in function.labels)}{name}("
    line = f"{start}{', '.join(words)}){returns}"
    return line if len(line) <= 100 else start + "".join(f"\n    {word}," for word in words) + f"\n){returns}"


def member_line(name, member):
    if member.is_function:
        shown = re.sub(r"\(\s+", "(", signature(name, member)).replace(",\n)", ")")
    else:
        shown = f"{name}: {member.annotation}" if getattr(member, "annotation", None) else name
    return " ".join(f"- `{shown}` {summary(member)}".split())


def listed_members(kind, public):
    """Its own, and those of the bases that have no entry of their own."""
    members = {}
    for each in (kind, *takewhile(lambda base: base.name not in public, kind.mro())):
        for name, member in each.members.items():
            if name.startswith("_") or member.is_alias:
                continue
            if (
                member.is_function
                or member.docstring
                or name.isupper()
                or getattr(member, "annotation", None)
            ):
                members.setdefault(name, member)
    return members


def entry(name, thing, public):
    if thing.is_function:
        return blocks(f"### {name}", f"```pyi\n{signature(name, thing)}\n```", summary(thing))
    if not thing.is_class:
        shown = f"```pyi\n{name} = {thing.value}\n```" if len(str(thing.value)) < 200 else ""
        return blocks(f"### {name}", shown, summary(thing))
    made = thing.all_members.get("__init__")
    shown = signature(name, made) if made and made.is_function and len(made.parameters) > 1 else ""
    bases = ", ".join(f"`{base}`" for base in thing.bases)
    members = [
        member_line(own, member)
        for own, member in listed_members(thing, public).items()
        if member.is_function or member.docstring or f"{own}:" not in shown
    ]
    code, about = shown and f"```pyi\n{shown}\n```", bases and f"Extends {bases}."
    return blocks(f"### {name}", code, summary(thing), about, "\n".join(members))


def package_page(loader, package):
    exported = {name: importlib.import_module(f"stretto_{name}").__all__ for name in PACKAGES}
    module, own, borrowed = loader.modules_collection[f"stretto_{package}"], [], []
    for name in sorted(exported[package], key=str.lower):
        thing = module[name].final_target if module[name].is_alias else module[name]
        thing = thing[name] if thing.is_module else thing  # a function with its module's name
        home = thing.package.name.removeprefix("stretto_")
        if home != package and name in exported[home]:
            borrowed.append(f"[{name}]({home}.md#{name.lower()})")
        else:
            own.append(entry(name, thing, {*exported[package], *exported["protocols"]}))
    guide = moved(f"packages/{package}/README.md", f"docs/reference/{package}.md")
    return blocks(guide, "## Reference", borrowed and f"Also exports {', '.join(borrowed)}.", *own)


def command_entries(command, path):
    if hasattr(command, "commands"):
        for name, inner in sorted(command.commands.items()):
            yield from command_entries(inner, f"{path} {name}")
        return
    usage, rows = [path], []
    for each in command.params:
        if each.param_type_name == "argument":
            usage.append(shown := each.metavar or each.name.upper())
        else:
            shown = ", ".join([*each.opts, *each.secondary_opts]) + f" {each.metavar}" * bool(each.metavar)
        default = "" if each.default in (None, False, "", ()) else f"`{each.default}`"
        if not each.hidden and (each.help or each.param_type_name == "option"):
            rows.append([f"`{shown}`", each.help or "", default])
    about = "\n".join(line.strip() for line in (command.help or "").splitlines())
    yield blocks(
        f"## {path}", f"```sh\n{' '.join(usage)}\n```", about, table(["", "Meaning", "Default"], rows)
    )


def commands_page():
    from stretto_studio.cli import app

    intro = "[The command](../cli.md) explains running and exit codes."
    return blocks("# Commands", intro, *command_entries(typer.main.get_command(app), "stretto"))


def routes_page():
    from stretto_studio.server.api import Api

    document, areas = Api().openapi(), {}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            takes = [
                f"`?{each['name']}`" for each in operation.get("parameters", ()) if each["in"] == "query"
            ]
            if body := re.search(r"schemas/([\w-]+)", json.dumps(operation.get("requestBody"))):
                fields = document["components"]["schemas"][body[1]]
                needed = fields.get("required", ())
                takes += [f"**`{name}`**" if name in needed else f"`{name}`" for name in fields["properties"]]
            about = f"{operation['summary'].capitalize()}. {operation.get('description', '')}"
            areas.setdefault(operation["tags"][0], []).append(
                [f"`{method.upper()} {path}`", about, ", ".join(takes)]
            )
    intro = (
        "[The server](../server.md#the-api) has the conventions, and `stretto openapi` every type. "
        "Fields of the body that are required are in bold."
    )
    sections = (
        blocks(f"## {area.capitalize()}", table(["Route", "Does", "Takes"], rows))
        for area, rows in areas.items()
    )
    return blocks("# HTTP routes", intro, *sections)


def pages():
    loader = griffe.GriffeLoader(search_paths=[*ROOT.glob("packages/*/src")], allow_inspection=False)
    for package in PACKAGES:
        loader.load(f"stretto_{package}")
    index = moved("README.md", "docs/index.md")
    yield "docs/index.md", index
    yield "mkdocs.yml", navigation(index)
    yield "docs/reference/commands.md", commands_page()
    yield "docs/reference/routes.md", routes_page()
    for package in PACKAGES:
        yield f"docs/reference/{package}.md", package_page(loader, package)


def main():
    for name, text in pages():
        path = ROOT / name
        if not path.exists() or path.read_text("utf-8") != text:
            if "--check" in sys.argv:
                sys.exit(f"{name} is out of date. Run: uv run tools/generate_docs.py")
            path.parent.mkdir(exist_ok=True)
            path.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
