import { FileUp } from "lucide-react";
import { useRef } from "react";
import { Button, Field, Textarea } from "@/ui";

/** YAML that is pasted, or read from a file. */
export function BlueprintInput({
  label,
  value,
  onChange,
}: {
  label: string;
  value: string;
  onChange: (yaml: string) => void;
}) {
  const picker = useRef<HTMLInputElement>(null);
  return (
    <div className="stack tight">
      <Field label={label}>
        <Textarea
          className="mono"
          rows={12}
          required
          spellCheck={false}
          wrap="off"
          placeholder="Paste YAML here"
          value={value}
          onChange={(event) => onChange(event.target.value)}
        />
      </Field>
      <div>
        <Button size="sm" icon={FileUp} onClick={() => picker.current?.click()}>
          Choose a file
        </Button>
      </div>
      <input
        ref={picker}
        type="file"
        hidden
        accept=".yaml,.yml,.json"
        onChange={async ({ target }) => {
          onChange((await target.files?.[0]?.text()) ?? value);
          // Or choosing the same file again, after fixing it, would do nothing.
          target.value = "";
        }}
      />
    </div>
  );
}
