export * from "./PieChart";
export * from "./ScatterChart";
export * from "./SeriesChart";
