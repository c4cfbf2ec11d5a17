"""What agents act through: MCP, sandboxes, generated tools and UI components."""

from typing import TYPE_CHECKING

from stretto_protocols.lazy import lazy_names

if TYPE_CHECKING:
    from stretto_toolkit.generated.spec import GeneratedToolSpec, ToolExample
    from stretto_toolkit.generated.store import SavedTool, ToolStore
    from stretto_toolkit.generated.writer import ToolWriter, ToolWritingError
    from stretto_toolkit.mcp.connection import MCPConnectionError, MCPInterruptedError
    from stretto_toolkit.mcp.discovery import MCPDiscovery
    from stretto_toolkit.mcp.gates import AllowAll, AllowList, DenyAll, DiscoveredServer, PermissionGate
    from stretto_toolkit.mcp.manager import MCPServerManager, MCPTool
    from stretto_toolkit.mcp.server import create_stretto_server, mcp_http_app, serve_stdio
    from stretto_toolkit.sandbox.base import (
        BaseSandbox,
        SandboxProtocol,
        SandboxResult,
        SandboxUnavailableError,
    )
    from stretto_toolkit.sandbox.bubblewrap import BubblewrapSandbox
    from stretto_toolkit.sandbox.container import ContainerSandbox
    from stretto_toolkit.sandbox.in_process import InProcessSandbox
    from stretto_toolkit.sandbox.monty import Sandbox
    from stretto_toolkit.sandbox.process import SubprocessSandbox
    from stretto_toolkit.tools import SchemaTool
    from stretto_toolkit.ui.ag_ui import ag_ui_answers, ag_ui_events, ag_ui_sse
    from stretto_toolkit.ui.components import (
        BadgeComponent,
        ButtonComponent,
        ChartComponent,
        FormComponent,
        ImageComponent,
        InputComponent,
        JsonViewerComponent,
        LatexComponent,
        LayoutComponent,
        MarkdownComponent,
        MermaidComponent,
        PlanComponent,
        SandboxedHtmlComponent,
        TableComponent,
        TakeoverDialogComponent,
        TextComponent,
        UIComponent,
        VegaChartComponent,
    )
    from stretto_toolkit.ui.deltas import apply_delta
    from stretto_toolkit.ui.emitter import UIEmitter
    from stretto_toolkit.ui.registry import ComponentRegistry, UIError

_LAZY = {
    "tools": "SchemaTool",
    "sandbox.base": "BaseSandbox SandboxProtocol SandboxResult SandboxUnavailableError",
    "sandbox.monty": "Sandbox",
    "sandbox.bubblewrap": "BubblewrapSandbox",
    "sandbox.container": "ContainerSandbox",
    "sandbox.process": "SubprocessSandbox",
    "sandbox.in_process": "InProcessSandbox",
    "generated.spec": "GeneratedToolSpec ToolExample",
    "generated.store": "SavedTool ToolStore",
    "generated.writer": "ToolWriter ToolWritingError",
    "mcp.connection": "MCPConnectionError MCPInterruptedError",
    "mcp.manager": "MCPServerManager MCPTool",
    "mcp.discovery": "MCPDiscovery",
    "mcp.gates": "AllowAll AllowList DenyAll DiscoveredServer PermissionGate",
    "mcp.server": "create_stretto_server mcp_http_app serve_stdio",
    "ui.components": "BadgeComponent ButtonComponent ChartComponent FormComponent ImageComponent "
    "InputComponent JsonViewerComponent LatexComponent LayoutComponent MarkdownComponent "
    "MermaidComponent PlanComponent SandboxedHtmlComponent TableComponent "
    "TakeoverDialogComponent TextComponent UIComponent VegaChartComponent",
    "ui.registry": "ComponentRegistry UIError",
    "ui.deltas": "apply_delta",
    "ui.emitter": "UIEmitter",
    "ui.ag_ui": "ag_ui_answers ag_ui_events ag_ui_sse",
}
__getattr__, __dir__ = lazy_names(__name__, _LAZY)

__all__ = [
    "AllowAll",
    "AllowList",
    "BadgeComponent",
    "BaseSandbox",
    "BubblewrapSandbox",
    "ButtonComponent",
    "ChartComponent",
    "ComponentRegistry",
    "ContainerSandbox",
    "DenyAll",
    "DiscoveredServer",
    "FormComponent",
    "GeneratedToolSpec",
    "ImageComponent",
    "InProcessSandbox",
    "InputComponent",
    "JsonViewerComponent",
    "LatexComponent",
    "LayoutComponent",
    "MCPConnectionError",
    "MCPDiscovery",
    "MCPInterruptedError",
    "MCPServerManager",
    "MCPTool",
    "MarkdownComponent",
    "MermaidComponent",
    "PermissionGate",
    "PlanComponent",
    "Sandbox",
    "SandboxProtocol",
    "SandboxResult",
    "SandboxUnavailableError",
    "SandboxedHtmlComponent",
    "SavedTool",
    "SchemaTool",
    "SubprocessSandbox",
    "TableComponent",
    "TakeoverDialogComponent",
    "TextComponent",
    "ToolExample",
    "ToolStore",
    "ToolWriter",
    "ToolWritingError",
    "UIComponent",
    "UIEmitter",
    "UIError",
    "VegaChartComponent",
    "ag_ui_answers",
    "ag_ui_events",
    "ag_ui_sse",
    "apply_delta",
    "create_stretto_server",
    "mcp_http_app",
    "serve_stdio",
]
