import { CircleAlert, Compass, RotateCw } from "lucide-react";
import { useRouteError } from "react-router";
import { Button, Code, EmptyState, LinkButton, Page } from "@/ui";

export function NotFound() {
  return (
    <Page title="Page not found">
      <EmptyState
        icon={Compass}
        title="There is nothing at this address"
        actions={
          <LinkButton to="/projects" variant="primary">
            See your projects
          </LinkButton>
        }
      >
        It may have been deleted, or belong to a project that you are not a member of.
      </EmptyState>
    </Page>
  );
}

export function Crashed() {
  const error = useRouteError();
  return (
    <Page title="Something went wrong">
      <EmptyState
        icon={CircleAlert}
        tone="danger"
        title="This page stopped working"
        actions={
          <Button icon={RotateCw} onClick={() => location.reload()}>
            Reload
          </Button>
        }
      >
        Runs carry on without it. If the server was just upgraded, reloading gets the new page.
      </EmptyState>
      <Code text={String(error)} />
    </Page>
  );
}
