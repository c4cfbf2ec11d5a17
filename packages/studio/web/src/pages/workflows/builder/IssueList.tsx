import type { Schemas } from "@/api/client";
import { statusLook } from "@/ui";
import styles from "./builder.module.css";

type Issue = Schemas["Issue"];

export const isError = (issue: Issue) => (issue.severity ?? "error") === "error";

export function IssueList({ issues, onSelect }: { issues: Issue[]; onSelect?: (issue: Issue) => void }) {
  const sorted = issues.toSorted((a, b) => Number(isError(b)) - Number(isError(a)));
  const Row = onSelect ? "button" : "div";
  return (
    <ul className={styles.issues} aria-label="Issues">
      {sorted.map((issue) => {
        const { tone, icon: Icon } = statusLook(issue.severity ?? "error");
        const place = issue.path.replace(/^workflows\.[^.]+\.(graph\.(nodes\.)?)?/, "");
        return (
          <li key={`${issue.path} ${issue.message}`} data-tone={tone}>
            <Row onClick={onSelect && (() => onSelect(issue))}>
              <Icon aria-label={issue.severity ?? "error"} />
              <span className="grow">
                {place && <code>{place}</code>} {issue.message}
              </span>
              {onSelect && Boolean(issue.line) && <span className="muted small">line {issue.line}</span>}
            </Row>
          </li>
        );
      })}
    </ul>
  );
}
