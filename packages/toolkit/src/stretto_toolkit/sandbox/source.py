"""Turns a function body into source that defines `main(args)`."""

from __future__ import annotations

import ast
import sys
from functools import lru_cache


@lru_cache(maxsize=128)
def as_function(code: str, packages: tuple[str, ...] | None) -> str:
    """Raises a `ValueError` for a syntax error or an import that is not allowed. Nothing is run."""
    try:
        # Through the tree, because indenting the text would change its multi-line strings.
        is_indented = code.lstrip("\r\n").startswith((" ", "\t"))
        body = ast.parse(f"if 1:\n{code}" if is_indented else code).body
        if is_indented and isinstance(body[0], ast.If):
            body[:1] = body[0].body
        if body and isinstance(body[-1], ast.FunctionDef) and not any(map(_may_act, body)):
            raise ValueError(
                f"The code defines {body[-1].name}() and never calls it. It is itself the body of a "
                "function, so end it with a return."
            )
        if body and isinstance(last := body[-1], ast.Expr):
            body[-1] = ast.Return(last.value)
        module = ast.parse("def main(args): pass")
        vars(module.body[0])["body"] = body or [ast.Pass()]
        if packages is not None:
            _check_imports(module, packages)
        return ast.unparse(module)
    except SyntaxError as error:
        where = f", in: {error.text.strip()}" if error.text else ""
        raise ValueError(f"SyntaxError: {error.msg}{where}") from None
    except (RecursionError, MemoryError):
        raise ValueError("SyntaxError: the code is nested too deeply") from None


def _may_act(statement: ast.stmt) -> bool:
    return not isinstance(
        statement, ast.FunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom | ast.Assign
    )


def _check_imports(module: ast.Module, packages: tuple[str, ...]) -> None:
    for node in ast.walk(module):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else [node.module]
            for name in names:
                top = (name or ".").partition(".")[0]
                if top not in sys.stdlib_module_names and top not in packages:
                    raise ValueError(f"ImportError: '{top}' is not in packages={list(packages)}.")
