import { useQuery } from "@tanstack/react-query";
import { FileText, FolderOpen, Pause, Play, Radio, Server, X } from "lucide-react";
import { useRef, useState } from "react";
import { api, unwrap } from "@/api/client";
import { useAction } from "@/api/queries";
import { useProject } from "@/lib/project";
import { useFilters } from "@/lib/useFilters";
import { Badge, Button, ErrorNotice, Menu, Page } from "@/ui";
import { StatusFilter, WorkflowFilter } from "../runs/choices";
import FileTrace from "./FileTrace";
import { readServerTrace, readTrace } from "./files";
import { LiveTraces } from "./LiveTraces";

export default function TracesPage() {
  const project = useProject();
  const [{ workflow, status }, change] = useFilters({ workflow: "", status: "" });
  const [paused, setPaused] = useState(false);
  const picker = useRef<HTMLInputElement>(null);
  const file = useAction(
    (from: File | string) => (typeof from === "string" ? readServerTrace(from) : readTrace(from)),
    { inline: true, refresh: [] },
  );
  const kept = useQuery({ queryKey: ["trace-files"], queryFn: () => unwrap(api.GET("/api/traces")) }).data?.items ?? [];
  const trace = file.data;
  const open = (files: FileList | null) => files?.[0] && file.mutate(files[0]);
  function filter(changes: Parameters<typeof change>[0]) {
    setPaused(false);
    change(changes);
  }

  const actions = (
    <div className="toolbar">
      {trace ? (
        <Button icon={X} onClick={file.reset}>
          Close file
        </Button>
      ) : (
        <>
          <StatusFilter value={status} onChange={(status) => filter({ status })} />
          <WorkflowFilter value={workflow} onChange={(workflow) => filter({ workflow })} />
          <Button icon={paused ? Play : Pause} onClick={() => setPaused(!paused)}>
            {paused ? "Resume" : "Pause"}
          </Button>
        </>
      )}
      {kept.length > 0 && (
        <Menu
          label="Files on the server"
          items={kept.map(({ name }) => ({ label: name, onSelect: () => file.mutate(name) }))}
        >
          <Server />
          Files on the server
        </Menu>
      )}
      <Button icon={FolderOpen} busy={file.isPending} onClick={() => picker.current?.click()}>
        Open a JSONL file
      </Button>
      <input
        ref={picker}
        type="file"
        hidden
        onChange={({ target }) => {
          open(target.files);
          target.value = ""; // so that a file that has grown can be chosen again
        }}
      />
    </div>
  );
  const meta = trace ? (
    <Badge icon={FileText}>{trace.name}</Badge>
  ) : (
    <Badge tone={paused ? "warning" : "success"} icon={paused ? Pause : Radio}>
      {paused ? "Paused" : "Following"}
    </Badge>
  );
  return (
    <Page title="Traces" layout="flush" meta={meta} actions={actions}>
      {/* biome-ignore lint/a11y/noStaticElementInteractions: the button above does the same */}
      <div
        className="stack grow"
        style={{ gap: 0 }}
        onDragOver={(event) => event.preventDefault()}
        onDrop={(event) => {
          event.preventDefault();
          open(event.dataTransfer.files);
        }}
      >
        <ErrorNotice error={file.error} />
        {trace ? (
          <FileTrace key={file.submittedAt} trace={trace} />
        ) : (
          <LiveTraces key={`${project.id} ${workflow} ${status}`} {...{ workflow, status, paused }} />
        )}
      </div>
    </Page>
  );
}
