import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, type Schemas, unwrap } from "@/api/client";
import { plural } from "@/lib/format";
import { ErrorNotice, Field, Input, Loading, Notice, Select, Table, toast } from "@/ui";
import styles from "../measuring.module.css";
import { asText, SPLITS } from "../values";

type DatasetFile = Schemas["DatasetFile"];

const COLUMNS = { input: "Input column", expected: "Expected column", key: "Key column", split: "Split column" };
const ENCODINGS = {
  "": "UTF-8 or UTF-16",
  cp1252: "Western (Windows)",
  cp1251: "Cyrillic (Windows)",
  gb18030: "Chinese",
  shift_jis: "Japanese",
};

function base64Of(file: File): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split(",")[1] ?? "");
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

/** A chosen file, and what the server would make of it. */
export function useFileImport() {
  const [chosen, setChosen] = useState<{ file: DatasetFile; at: number }>();
  const file = chosen?.file;
  const preview = useQuery({
    queryKey: ["dataset preview", chosen?.at, file?.columns, file?.encoding],
    queryFn: ({ signal }) => unwrap(api.POST("/api/datasets/preview", { body: file as DatasetFile, signal })),
    enabled: Boolean(file),
    placeholderData: keepPreviousData,
    staleTime: "static",
    gcTime: 0,
  });
  return {
    file,
    preview,
    isReady: Boolean(file && preview.data && !preview.data.problem && !preview.isPlaceholderData),
    change: (changes: Partial<DatasetFile>) => chosen && setChosen({ ...chosen, file: { ...chosen.file, ...changes } }),
    choose: async (picked?: File) =>
      setChosen(picked && { file: { name: picked.name, content: await base64Of(picked) }, at: Date.now() }),
  };
}

export function FileImport({ label, state }: { label: string; state: ReturnType<typeof useFileImport> }) {
  const { file, preview, change, choose } = state;
  const found = file && preview.data;
  function map(ours: string, theirs: string) {
    const entries = Object.entries({ ...file?.columns, [ours]: theirs });
    change({ columns: Object.fromEntries(entries.filter(([, name]) => name)) });
  }
  return (
    <>
      <Field label={label} hint="CSV, TSV, JSON Lines, JSON or YAML. Columns that you do not map are kept as metadata.">
        <Input
          type="file"
          className={styles.drop}
          accept=".csv,.tsv,.txt,.jsonl,.ndjson,.json,.yaml,.yml"
          onChange={({ target }) =>
            choose(target.files?.[0]).catch(() => toast("The file could not be read.", "danger"))
          }
        />
      </Field>
      {file && preview.isPending && <Loading label="Reading the file" />}
      {file && <ErrorNotice error={preview.error} />}
      {found && found.columns.length > 0 && (
        <div className={styles.fields}>
          {Object.entries(COLUMNS).map(([ours, label]) => {
            const isNamed = found.columns.includes(ours);
            return (
              <Field key={ours} label={label}>
                <Select
                  value={file.columns?.[ours] ?? (isNamed ? ours : "")}
                  onChange={({ target }) => map(ours, target.value)}
                >
                  {!isNamed && <option value="">{ours === "input" ? "Choose…" : "None"}</option>}
                  {found.columns.map((name) => (
                    <option key={name}>{name}</option>
                  ))}
                </Select>
              </Field>
            );
          })}
        </div>
      )}
      {found && (file.encoding || found.columns.length === 0) && (
        <Field label="Encoding">
          <Select
            value={file.encoding ?? ""}
            onChange={({ target }) => change({ encoding: target.value || undefined })}
          >
            {Object.entries(ENCODINGS).map(([id, name]) => (
              <option key={id} value={id}>
                {name}
              </option>
            ))}
          </Select>
        </Field>
      )}
      {found && <Preview found={found} hasInput={Boolean(file.columns?.input) || found.columns.includes("input")} />}
    </>
  );
}

function Preview({ found, hasInput }: { found: Schemas["DatasetPreview"]; hasInput: boolean }) {
  if (found.problem && found.columns.length > 0 && !hasInput)
    return <Notice>Choose the column that holds each case’s input.</Notice>;
  if (found.problem) return <Notice tone="danger">{found.problem}</Notice>;
  return (
    <div className="stack tight">
      <p className="muted" role="status">
        {plural(found.cases, "case")} found
        {found.cases > found.sample.length && `. These are the first ${found.sample.length}`}.
      </p>
      <Table
        label="Preview"
        rows={found.sample}
        rowKey={(row) => row.key}
        columns={[
          { header: "Input", cell: (row) => <div className={styles.clamped}>{row.input}</div> },
          { header: "Expected", cell: (row) => <div className={styles.clamped}>{asText(row.expected)}</div> },
          {
            header: "Split",
            width: 110,
            cell: (row) => (row.split ? SPLITS[row.split] : <span className="muted">Automatic</span>),
          },
        ]}
      />
    </div>
  );
}
