// The light primitives. Those with a heavy dependency, such as Markdown, are imported from their own file.
export * from "./Badge";
export * from "./Button";
export * from "./Card";
export * from "./Code";
export * from "./confirm";
export * from "./Dialog";
export * from "./Field";
export * from "./Issues";
export * from "./Menu";
export * from "./Page";
export * from "./Split";
export * from "./states";
export * from "./Table";
export * from "./Tabs";
export * from "./Time";
export * from "./toast";
