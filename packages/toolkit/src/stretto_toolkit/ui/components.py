"""The built-in components. They are data; a frontend draws them."""

from __future__ import annotations

import os
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from stretto_toolkit.tools import check_against, validator_for


class Data(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


class UIComponent(Data):
    """Subclass it with a default `component_type`, and a model as the type of `data`."""

    component_type: str
    component_id: str = Field(default_factory=lambda: os.urandom(6).hex(), min_length=1, max_length=200)
    data: Any

    #: Whether agents are offered it without being named in `UIEmitter(components=...)`.
    offered: ClassVar[bool] = True
    #: Lists in `data` whose items do not depend on each other, so that an append checks only the new one.
    growing: ClassVar[tuple[str, ...]] = ()


class PlanStep(Data):
    title: str
    status: Literal["pending", "running", "done", "failed", "skipped"] = "pending"


class PlanData(Data):
    title: str = ""
    steps: list[PlanStep] = []


class PlanComponent(UIComponent):
    component_type: Literal["plan"] = "plan"
    data: PlanData
    growing = ("steps",)


class ChartData(Data):
    title: str = ""
    kind: Literal["bar", "line", "area", "scatter", "pie"] = "bar"
    x: str = Field("", description="The key of each row that goes on the x axis.")
    y: list[str] = Field([], description="The keys that are plotted.")
    rows: list[dict[str, JsonValue]] = []


class ChartComponent(UIComponent):
    component_type: Literal["chart"] = "chart"
    data: ChartData
    growing = ("rows",)


class TableData(Data):
    title: str = ""
    columns: list[str] = Field([], description="The keys of each row to show, in order.")
    rows: list[dict[str, JsonValue]] = []


class TableComponent(UIComponent):
    component_type: Literal["table"] = "table"
    data: TableData
    growing = ("rows",)


class FormField(Data):
    name: str = Field(min_length=1)
    label: str = ""
    kind: Literal["text", "number", "integer", "boolean", "select"] = "text"
    options: list[str] = []
    required: bool = True

    @model_validator(mode="after")
    def _has_options(self) -> Self:
        if (self.kind == "select") != bool(self.options):
            raise ValueError("a field has options if, and only if, its kind is select")
        return self

    def answer_schema(self) -> dict[str, Any]:
        schema: dict[str, Any] = {"title": self.label or self.name, "type": self.kind}
        if self.kind == "select":
            schema.update(type="string", enum=self.options)
        elif self.kind == "text":
            schema.update(type="string", minLength=int(self.required))
        return schema


class FormData(Data):
    title: str = ""
    fields: list[FormField] = Field(min_length=1)
    submit_label: str = "Submit"

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        if len({field.name for field in self.fields}) < len(self.fields):
            raise ValueError("two fields have the same name")
        return self


class Answerable(UIComponent):
    """A component that a person answers."""

    def prompt(self) -> str:
        raise NotImplementedError

    def answer_schema(self) -> dict[str, Any]:
        raise NotImplementedError

    def read_answer(self, answer: Any) -> Any:
        check_against(validator_for(self.answer_schema()), answer)
        return answer


class FormComponent(Answerable):
    component_type: Literal["form"] = "form"
    data: FormData

    def prompt(self) -> str:
        return f"{self.data.title or 'Please fill in'} ({', '.join(f.name for f in self.data.fields)})"

    def answer_schema(self) -> dict[str, Any]:
        return {
            "type": "object",
            "properties": {field.name: field.answer_schema() for field in self.data.fields},
            "required": [field.name for field in self.data.fields if field.required],
            "additionalProperties": False,
        }


class TakeoverDialogData(Data):
    title: str = ""
    message: str
    choices: list[str] = Field(["Continue", "Cancel"], min_length=1)


class TakeoverDialogComponent(Answerable):
    component_type: Literal["takeover_dialog"] = "takeover_dialog"
    data: TakeoverDialogData

    def prompt(self) -> str:
        return f"{self.data.message} ({' / '.join(self.data.choices)})"

    def answer_schema(self) -> dict[str, Any]:
        return {"type": "string", "enum": self.data.choices}


class LayoutData(Data):
    direction: Literal["vertical", "horizontal", "grid"] = "vertical"
    children: list[str] = Field([], description="The ids of the components inside it.")


class LayoutComponent(UIComponent):
    component_type: Literal["layout"] = "layout"
    data: LayoutData


class TextData(Data):
    text: str = ""


class TextComponent(UIComponent):
    component_type: Literal["text"] = "text"
    data: TextData


class MarkdownComponent(UIComponent):
    component_type: Literal["markdown"] = "markdown"
    data: TextData


class ImageData(Data):
    url: Annotated[str, Field(pattern=r"^(https?://|data:image/(png|jpeg|gif|webp);base64,)")]
    alt: str = ""


class ImageComponent(UIComponent):
    component_type: Literal["image"] = "image"
    data: ImageData


class BadgeData(Data):
    text: str
    tone: Literal["neutral", "info", "success", "warning", "danger"] = "neutral"


class BadgeComponent(UIComponent):
    component_type: Literal["badge"] = "badge"
    data: BadgeData


class ButtonData(Data):
    label: str
    action: str = Field("", description="A name that tells the application what was pressed.")


class ButtonComponent(UIComponent):
    component_type: Literal["button"] = "button"
    data: ButtonData


class InputComponent(Answerable):
    component_type: Literal["input"] = "input"
    data: FormField

    def prompt(self) -> str:
        return self.data.label or self.data.name

    def answer_schema(self) -> dict[str, Any]:
        return self.data.answer_schema()


class JsonViewerData(Data):
    title: str = ""
    value: JsonValue = None


class JsonViewerComponent(UIComponent):
    component_type: Literal["json_viewer"] = "json_viewer"
    data: JsonViewerData


class VegaChartData(Data):
    spec: dict[str, JsonValue] = Field(description="A Vega-Lite specification.")


class VegaChartComponent(UIComponent):
    component_type: Literal["vega_chart"] = "vega_chart"
    data: VegaChartData


class SourceData(Data):
    source: str


class MermaidComponent(UIComponent):
    component_type: Literal["mermaid"] = "mermaid"
    data: SourceData


class LatexComponent(UIComponent):
    component_type: Literal["latex"] = "latex"
    data: SourceData


class SandboxedHtmlData(Data):
    html: str
    height: int = Field(400, gt=0)


class SandboxedHtmlComponent(UIComponent):
    """For an `<iframe sandbox srcdoc>` only."""

    component_type: Literal["sandboxed_html"] = "sandboxed_html"
    data: SandboxedHtmlData
    offered = False


BUILT_IN: tuple[type[UIComponent], ...] = (
    PlanComponent,
    ChartComponent,
    TableComponent,
    FormComponent,
    TakeoverDialogComponent,
    LayoutComponent,
    TextComponent,
    MarkdownComponent,
    ImageComponent,
    BadgeComponent,
    ButtonComponent,
    InputComponent,
    JsonViewerComponent,
    VegaChartComponent,
    MermaidComponent,
    LatexComponent,
    SandboxedHtmlComponent,
)
