import { Check, Ellipsis, type LucideIcon } from "lucide-react";
import { Fragment, type ReactNode, useId, useLayoutEffect, useRef, useState } from "react";
import { classes } from "@/lib/classes";
import { moveFocus } from "./keys";

export interface MenuItem {
  label: string;
  /** Needed only where labels repeat. */
  key?: string;
  onSelect: () => unknown;
  icon?: LucideIcon;
  checked?: boolean;
  danger?: boolean;
  disabled?: boolean;
  /** Draws a line above it. */
  divided?: boolean;
}

interface MenuProps {
  label: string;
  items: (MenuItem | false | null | undefined)[];
  /** The button's content. By default, three dots. */
  children?: ReactNode;
  className?: string;
}

export function Menu({ label, items, children, className }: MenuProps) {
  const id = useId();
  const button = useRef<HTMLButtonElement>(null);
  const menu = useRef<HTMLDivElement>(null);
  const [open, setOpen] = useState(false);

  useLayoutEffect(() => {
    if (!open || !button.current || !menu.current) return;
    const anchor = button.current.getBoundingClientRect();
    const { offsetWidth: width, offsetHeight: height, style } = menu.current;
    style.left = `${Math.max(8, anchor.left + width < innerWidth - 8 ? anchor.left : anchor.right - width)}px`;
    style.top = `${Math.max(8, anchor.bottom + height < innerHeight - 8 ? anchor.bottom + 4 : anchor.top - height - 4)}px`;
    menu.current.querySelector<HTMLElement>("button:enabled")?.focus();
  }, [open]);

  return (
    <>
      <button
        ref={button}
        type="button"
        className={className ?? (children ? "button" : "button ghost sm icon-only")}
        aria-label={label}
        aria-haspopup="menu"
        popoverTarget={id}
      >
        {children ?? <Ellipsis />}
      </button>
      <div
        ref={menu}
        id={id}
        className="menu"
        popover="auto"
        role="menu"
        aria-label={label}
        style={{ visibility: open ? "visible" : "hidden" }}
        onToggle={(event) => setOpen(event.newState === "open")}
        onKeyDown={(event) =>
          event.key === "Tab" ? event.currentTarget.hidePopover() : moveFocus(event, "ArrowUp", "ArrowDown")
        }
      >
        {open &&
          items.map(
            (item) =>
              item && (
                <Fragment key={item.key ?? item.label}>
                  {item.divided && <hr />}
                  <button
                    type="button"
                    {...(item.checked === undefined
                      ? { role: "menuitem" }
                      : { role: "menuitemradio", "aria-checked": item.checked })}
                    className={classes(item.danger && "danger")}
                    disabled={item.disabled}
                    onClick={() => {
                      menu.current?.hidePopover();
                      item.onSelect();
                    }}
                  >
                    {item.icon && <item.icon />}
                    <span className="grow truncate">{item.label}</span>
                    {item.checked && <Check />}
                  </button>
                </Fragment>
              ),
          )}
      </div>
    </>
  );
}
