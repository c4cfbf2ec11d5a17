import { Component, lazy, memo, type ReactNode, Suspense, useMemo } from "react";
import { Badge, Button, JsonView, Notice, type Tone } from "@/ui";
import { type Answering, Form, SingleInput, Takeover } from "./answerable";
import { asText, type Data, place, type Shown, type UIComponent } from "./components";
import { Drawing } from "./Drawing";
import { Chart, DataTable, Plan, VegaChart } from "./displays";
import { Picture, SandboxedHtml } from "./frames";
import styles from "./generative.module.css";
import { ModelText } from "./ModelText";

const Latex = lazy(() => import("./renderers/Latex"));

interface ViewProps extends Answering {
  data: Data;
  /** Called with a button's action, or its label if it has none. */
  onAction?: (action: string) => void;
}

const VIEWS = new Map<string, (props: ViewProps) => ReactNode>(
  Object.entries({
    plan: Plan,
    chart: Chart,
    table: DataTable,
    form: Form,
    input: SingleInput,
    takeover_dialog: Takeover,
    vega_chart: VegaChart,
    text: ({ data }) => <p className="prewrap">{asText(data.text)}</p>,
    markdown: ({ data }) => <ModelText text={asText(data.text)} />,
    image: ({ data }) => <Picture url={asText(data.url)} alt={asText(data.alt)} />,
    badge: ({ data }) => <Badge tone={(asText(data.tone) || "neutral") as Tone}>{asText(data.text)}</Badge>,
    button: ({ data, onAction }) => (
      <Button disabled={!onAction} onClick={() => onAction?.(asText(data.action || data.label))}>
        {asText(data.label)}
      </Button>
    ),
    json_viewer: ({ data }) => <JsonView value={data.value} maxHeight={320} />,
    mermaid: ({ data }) => <Drawing kind="diagram" source={asText(data.source)} label="Diagram" />,
    latex: ({ data }) => <Latex source={asText(data.source)} />,
    sandboxed_html: ({ data }) => <SandboxedHtml html={asText(data.html)} height={Number(data.height) || 400} />,
  } satisfies Record<string, (props: ViewProps) => ReactNode>),
);

const BOXED = ["plan", "chart", "vega_chart", "mermaid"];

/** A component that cannot be drawn must not take the page with it. */
class Contained extends Component<{ data: Data; children: ReactNode }, { failed?: boolean; data?: Data }> {
  override state: { failed?: boolean; data?: Data } = {};
  static getDerivedStateFromError = () => ({ failed: true });
  static getDerivedStateFromProps = ({ data }: { data: Data }, state: { data?: Data }) =>
    data === state.data ? null : { data, failed: false };
  override render() {
    if (this.state.failed) return <Notice tone="warning">This component could not be drawn.</Notice>;
    return <Suspense>{this.props.children}</Suspense>;
  }
}

export const ComponentView = memo(function ComponentView({
  component: { component_type: type, data },
  ...handlers
}: { component: UIComponent } & Omit<ViewProps, "data">) {
  const View = VIEWS.get(type);
  const title = View ? asText(data.title) : type;
  return (
    <div className={BOXED.includes(type) ? styles.boxed : styles.component} data-component={type}>
      {title && <strong>{title}</strong>}
      <Contained data={data}>{View ? <View data={data} {...handlers} /> : <JsonView value={data} />}</Contained>
    </div>
  );
});

/** A run's components, inside their layouts. */
export function Components({ shown, onAction }: { shown: Shown } & Pick<ViewProps, "onAction">) {
  const { roots, children } = place(shown);
  // A form that no question waits on sends its answer in the way that a button sends its action.
  const onAnswer = useMemo(() => onAction && ((answer: unknown) => onAction(asText(answer))), [onAction]);
  function draw(id: string): ReactNode {
    const component = shown.get(id) as UIComponent;
    const inside = children.get(id);
    if (!inside) return <ComponentView key={id} component={component} onAction={onAction} onAnswer={onAnswer} />;
    return (
      <div key={id} className={styles.layout} data-component="layout" data-direction={asText(component.data.direction)}>
        {inside.map(draw)}
      </div>
    );
  }
  return roots.length > 0 && <div className={styles.layout}>{roots.map(draw)}</div>;
}
