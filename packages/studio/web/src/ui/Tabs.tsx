import { type ReactNode, useId } from "react";
import { moveFocus } from "./keys";

interface TabsProps<Id extends string> {
  label: string;
  tabs: readonly { id: Id; label: ReactNode; count?: number }[];
  value: string;
  onChange: (id: Id) => void;
  /** The chosen tab's content. */
  children?: ReactNode;
}

export function Tabs<Id extends string>({ label, tabs, value, onChange, children }: TabsProps<Id>) {
  const prefix = useId();
  return (
    <>
      <div
        className="tabs"
        role="tablist"
        aria-label={label}
        onKeyDown={(event) => moveFocus(event, "ArrowLeft", "ArrowRight")?.click()}
      >
        {tabs.map((tab) => (
          <button
            key={tab.id}
            id={prefix + tab.id}
            type="button"
            role="tab"
            aria-selected={tab.id === value}
            tabIndex={tab.id === value ? 0 : -1}
            onClick={() => onChange(tab.id)}
          >
            {tab.label}
            {tab.count !== undefined && (
              <span className="badge number" data-tone="neutral">
                {tab.count}
              </span>
            )}
          </button>
        ))}
      </div>
      {children && (
        <div className="tab-panel stack" role="tabpanel" aria-labelledby={prefix + value}>
          {children}
        </div>
      )}
    </>
  );
}
