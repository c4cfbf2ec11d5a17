import { useProject } from "@/lib/project";
import { Button, Notice } from "@/ui";
import { useDuplicateProject } from "./actions";

/** Says why a project that mirrors a file cannot be edited, and offers the way round. */
export function FileNotice() {
  const project = useProject();
  const duplicate = useDuplicateProject(project.id);
  if (!project.file) return null;
  return (
    <Notice tone="neutral">
      <div className="row wrap">
        <span>
          This project follows <code>{project.file}</code>. Edit that file, or work on a copy here.
        </span>
        <Button size="sm" className="push" busy={duplicate.isPending} onClick={() => duplicate.mutate()}>
          Duplicate to edit
        </Button>
      </div>
    </Notice>
  );
}
