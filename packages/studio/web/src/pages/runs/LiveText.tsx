import { memo } from "react";
import { ModelText } from "@/generative/ModelText";
import type { Speech } from "./feed";

export const LiveText = memo(function LiveText({ speech }: { speech: Speech }) {
  if (!speech.text && !speech.reasoning) return null;
  return (
    <div data-speech>
      <div className="muted small">{speech.agent}</div>
      {speech.reasoning && (
        <details className="muted">
          <summary>Reasoning</summary>
          <div className="prewrap">{speech.reasoning}</div>
        </details>
      )}
      <ModelText text={speech.text} />
    </div>
  );
});
