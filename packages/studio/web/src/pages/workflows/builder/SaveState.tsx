import { CircleAlert, CloudCheck, LoaderCircle } from "lucide-react";
import { useAction } from "@/api/queries";
import { download } from "@/lib/download";
import { Button, Notice } from "@/ui";
import type { Editor, EditorState } from "./editor";

export function SaveState({ status }: { status: EditorState["status"] }) {
  const isWell = status === "saved" || status === "saving";
  return (
    <span
      className={`row small ${isWell ? "muted" : "field-error"}`}
      style={{ gap: 4 }}
      role="status"
      data-save={status}
    >
      {status === "saving" ? <LoaderCircle className="spin" /> : isWell ? <CloudCheck /> : <CircleAlert />}
      {status === "saving" ? "Saving…" : isWell ? "Saved" : "Not saved"}
    </span>
  );
}

/** Why the draft is not saved, and the ways out. */
export function SaveTrouble({ editor, name, showYaml }: { editor: Editor; name: string; showYaml?: () => void }) {
  const { status, error, problem, yaml } = editor.useState();
  const resolve = useAction((way: () => Promise<unknown>) => way(), { refresh: [["offers"]] });
  const action = (label: string, onClick: () => unknown) => (
    <Button size="sm" disabled={resolve.isPending} onClick={onClick}>
      {label}
    </Button>
  );
  if (status === "saved" || status === "saving") return null;
  return (
    <Notice tone={status === "unparsed" ? "warning" : "danger"}>
      <div className="row wrap">
        <span style={{ flex: "1 1 260px" }}>
          {status === "unparsed" &&
            `Line ${problem?.line} does not parse yet. The canvas shows the last text that did.`}
          {status === "conflict" && "This draft, or an agent in it, was changed elsewhere. Your changes are not saved."}
          {status === "failed" && `Not saved. ${error?.message}`}
        </span>
        {status === "unparsed" && showYaml && action("Show the YAML", showYaml)}
        {status === "failed" && action("Try again", editor.flush)}
        {status !== "unparsed" && action("Download mine", () => download(`${name}.yaml`, yaml))}
        {status === "conflict" && action("Load theirs", () => resolve.mutate(editor.takeTheirs))}
        {status === "conflict" && action("Overwrite with mine", () => resolve.mutate(() => editor.keepMine()))}
      </div>
    </Notice>
  );
}
