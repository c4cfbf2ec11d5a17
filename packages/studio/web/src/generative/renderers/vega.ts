import { type Loader, parse, View } from "vega";
import { expressionInterpreter } from "vega-interpreter";
import { compile, type TopLevelSpec } from "vega-lite";

export async function draw(source: string, dark: boolean): Promise<string> {
  const [ink, line] = dark ? ["#c4c7cf", "#3a3d46"] : ["#44474f", "#dfe1e6"];
  const series = dark
    ? ["#cf8fda", "#54c2c0", "#eeb060", "#84abf2", "#ee8a9d", "#a6c76a", "#c9b299", "#a7a1ad"]
    : ["#8e3c99", "#1f8a8a", "#c9791a", "#3d6fc9", "#c4475f", "#63852a", "#8a6a48", "#655f68"];
  const labels = { labelColor: ink, titleColor: ink };
  const config = {
    background: "transparent",
    font: "system-ui, sans-serif",
    view: { stroke: null, continuousWidth: 420, continuousHeight: 220, step: 48 },
    mark: { color: series[0] },
    range: { category: series },
    title: { color: ink },
    axis: { ...labels, gridColor: line, domainColor: line, tickColor: line },
    legend: labels,
    header: labels,
  };
  const written = JSON.parse(source);
  // There is no container to fill: the chart is drawn apart from the page.
  if (written.width === "container") written.width = 560;
  if (written.height === "container") written.height = 240;
  const { spec } = compile(written as TopLevelSpec, { config });

  const refuse = () => Promise.reject(new Error("A chart may not load anything."));
  const loader: Loader = { load: refuse, sanitize: refuse, http: refuse, file: refuse };
  const runtime = parse(spec, undefined, { ast: true }); // the page allows no eval, so expressions are interpreted
  const view = new View(runtime, { expr: expressionInterpreter, loader, renderer: "none" });
  try {
    return await view.toSVG();
  } finally {
    view.finalize();
  }
}
