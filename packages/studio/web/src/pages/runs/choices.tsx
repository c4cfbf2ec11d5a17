import { useWorkflows } from "@/api/lists";
import { sentenceCase } from "@/lib/format";
import { useProject } from "@/lib/project";
import { Select } from "@/ui";
import { STATUSES } from "./run";

/** Chooses by name, which runs from outside the studio have too. A link may give an id. */
export function WorkflowFilter({ value, onChange }: { value: string; onChange: (name: string) => void }) {
  const workflows = useWorkflows(useProject().id).data ?? [];
  const chosen = workflows.find((each) => each.id === value)?.name ?? value;
  const names = new Set([...workflows.map((each) => each.name), chosen].filter(Boolean));
  return (
    <Select aria-label="Workflow" value={chosen} onChange={(event) => onChange(event.target.value)}>
      <option value="">Any workflow</option>
      {[...names].map((name) => (
        <option key={name}>{name}</option>
      ))}
    </Select>
  );
}

export function StatusFilter({ value, onChange }: { value: string; onChange: (status: string) => void }) {
  return (
    <Select aria-label="Status" value={value} onChange={(event) => onChange(event.target.value)}>
      <option value="">Any status</option>
      {STATUSES.map((status) => (
        <option key={status} value={status}>
          {sentenceCase(status)}
        </option>
      ))}
    </Select>
  );
}
