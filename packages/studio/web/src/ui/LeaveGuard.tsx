import { useBeforeUnload, useBlocker } from "react-router";
import { Dialog } from "./Dialog";

const askFirst = (event: Event) => event.preventDefault();

/** While it is rendered, leaving the page needs the user's consent. */
export function LeaveGuard() {
  const blocker = useBlocker(({ currentLocation, nextLocation }) => currentLocation.pathname !== nextLocation.pathname);
  useBeforeUnload(askFirst);
  if (blocker.state !== "blocked") return null;
  return (
    <Dialog
      title="Leave without saving?"
      description="Your changes would be lost."
      onClose={blocker.reset}
      submit={{ label: "Leave", danger: true, onSubmit: () => blocker.proceed() }}
    />
  );
}
