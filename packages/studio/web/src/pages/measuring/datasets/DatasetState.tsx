import type { Schemas } from "@/api/client";
import { Badge } from "@/ui";

export function DatasetState({ dataset }: { dataset: Schemas["Dataset"] }) {
  if (dataset.version === null) return <Badge>Not published</Badge>;
  return dataset.edited ? (
    <Badge tone="warning">Edited since v{dataset.version}</Badge>
  ) : (
    <Badge tone="accent">v{dataset.version}</Badge>
  );
}
