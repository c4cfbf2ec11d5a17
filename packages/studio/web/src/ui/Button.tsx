import { LoaderCircle, type LucideIcon } from "lucide-react";
import type { ComponentProps } from "react";
import { Link, type LinkProps } from "react-router";
import { classes } from "@/lib/classes";

interface Look {
  variant?: "default" | "primary" | "ghost" | "danger";
  size?: "md" | "sm";
  icon?: LucideIcon;
}

export type ButtonProps = Look & ComponentProps<"button"> & { busy?: boolean };

export function Button({ variant, size, icon: Icon, busy, disabled, className, children, ...rest }: ButtonProps) {
  return (
    <button type="button" className={classes("button", variant, size, className)} disabled={disabled || busy} {...rest}>
      {busy ? <LoaderCircle className="spin" /> : Icon && <Icon />}
      {children}
    </button>
  );
}

export function IconButton({ label, className, ...rest }: ButtonProps & { icon: LucideIcon; label: string }) {
  return (
    <Button variant="ghost" aria-label={label} title={label} className={classes("icon-only", className)} {...rest} />
  );
}

export function LinkButton({ variant, size, icon: Icon, className, children, ...rest }: Look & LinkProps) {
  return (
    <Link className={classes("button", variant, size, className)} {...rest}>
      {Icon && <Icon />}
      {children}
    </Link>
  );
}
