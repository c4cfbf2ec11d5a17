import { Notice, statusLook, Table, VirtualTable } from "@/ui";
import { PieChart, ScatterChart, SeriesChart } from "@/ui/charts";
import { asList, asRecord, asText, type Data, isRecord } from "./components";
import { Drawing } from "./Drawing";
import styles from "./generative.module.css";

export function Plan({ data }: { data: Data }) {
  return (
    <ol className={styles.plan}>
      {asList(data.steps)
        .map(asRecord)
        .map((step, index) => {
          const status = asText(step.status) || "pending";
          const { icon: Icon, tone } = statusLook(status);
          return (
            // biome-ignore lint/suspicious/noArrayIndexKey: deltas name a step by its position
            <li key={index} className="row" data-tone={tone}>
              <Icon />
              <span className="grow">{asText(step.title)}</span>
              <span className="muted small">{status}</span>
            </li>
          );
        })}
    </ol>
  );
}

export function DataTable({ data }: { data: Data }) {
  const rows = asList(data.rows).map((row, index) => ({ index, cells: asRecord(row) }));
  const sample = rows.slice(0, 100).map((row) => row.cells);
  const named = asList(data.columns).map(asText);
  const columns = [...new Set(named.length ? named : sample.flatMap(Object.keys))].slice(0, 100).map((header) => ({
    header,
    cell: ({ cells }: { cells: Data }) => asText(cells[header]),
    align: typeof sample[0]?.[header] === "number" ? ("right" as const) : undefined,
  }));
  const Rows = rows.length > 20 ? VirtualTable : Table;
  const empty = <p className="muted">No rows yet.</p>;
  return (
    <Rows
      label={asText(data.title) || "Table"}
      rows={rows}
      columns={columns}
      rowKey={(row) => row.index}
      empty={empty}
    />
  );
}

function asNumber(value: unknown): number | null {
  const number = typeof value === "string" && value.trim() ? Number(value) : value;
  return typeof number === "number" && Number.isFinite(number) ? number : null;
}

export function Chart({ data }: { data: Data }) {
  const rows = asList(data.rows).map(asRecord);
  const [label, x] = [asText(data.title) || "Chart", asText(data.x)];
  const categories = rows.map((row, index) => (x ? asText(row[x]) : String(index + 1)));
  const named = asList(data.y).map(asText);
  const numeric = Object.keys(rows[0] ?? {}).filter((key) => key !== x && typeof rows[0]?.[key] === "number");
  const series = [...new Set(named.length ? named : numeric)].map((name) => ({
    name,
    values: rows.map((row) => asNumber(row[name])),
  }));
  if (rows.length === 0) return <p className="muted">No data yet.</p>;
  if (data.kind === "pie") {
    const sums = new Map<string, number>();
    for (const [index, name] of categories.entries())
      sums.set(name, (sums.get(name) ?? 0) + (series[0]?.values[index] ?? 0));
    return <PieChart label={label} slices={[...sums].map(([name, value]) => ({ name, value }))} />;
  }
  if (data.kind === "scatter" && categories.every((name) => asNumber(name) !== null)) {
    const points = series.flatMap(({ name, values }) =>
      values.flatMap((y, index) => {
        const across = Number(categories[index]);
        return y === null ? [] : { id: `${name} ${index}`, label: categories[index] ?? "", group: name, x: across, y };
      }),
    );
    return (
      <ScatterChart
        label={label}
        points={points}
        x={{ title: x }}
        y={{ title: series.map((each) => each.name).join(", ") }}
      />
    );
  }
  const kind = data.kind === "line" || data.kind === "area" ? data.kind : data.kind === "scatter" ? "dots" : "bar";
  return <SeriesChart label={label} kind={kind} categories={categories} series={series} />;
}

function dataUrls(spec: unknown): string[] {
  if (Array.isArray(spec)) return spec.flatMap(dataUrls);
  if (!isRecord(spec)) return [];
  const { data, datasets: _rows, ...rest } = spec;
  const url = asRecord(data).url;
  return [...(url ? [asText(url)] : []), ...Object.values(rest).flatMap(dataUrls)];
}

export function VegaChart({ data }: { data: Data }) {
  const spec = asRecord(data.spec);
  const [url] = dataUrls(spec);
  if (url)
    return (
      <Notice>
        This chart takes its data from {url}, which is not loaded. Only charts that hold their data are drawn.
      </Notice>
    );
  const label = asText(spec.description ?? asRecord(spec.title).text ?? spec.title) || "Chart";
  return <Drawing kind="chart" source={JSON.stringify(spec, null, 2)} label={label} />;
}
