export * from "./PieChart";
export { seriesColor } from "./Plot";
export * from "./ScatterChart";
export * from "./SeriesChart";
