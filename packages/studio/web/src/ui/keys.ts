import type { KeyboardEvent } from "react";

/** Moves the focus among the enabled buttons inside a menu or tab list, and returns the one that got it. */
export function moveFocus(event: KeyboardEvent<HTMLElement>, back: string, forward: string) {
  const buttons = [...event.currentTarget.querySelectorAll<HTMLElement>("button:enabled")];
  const now = buttons.indexOf(event.target as HTMLElement);
  const index = { [back]: now - 1, [forward]: (now + 1) % buttons.length, Home: 0, End: -1 }[event.key];
  if (index === undefined) return undefined;
  event.preventDefault();
  const button = buttons.at(index);
  button?.focus();
  return button;
}
