import { type SubmitEvent, useState } from "react";
import { Navigate, useSearchParams } from "react-router";
import { api, type Schemas, unwrap } from "@/api/client";
import { queryClient, useAction } from "@/api/queries";
import { rememberDestination, useSession } from "@/lib/session";
import { Button, ErrorNotice, Field, Input, Loaded, Notice } from "@/ui";
import styles from "./SignInPage.module.css";

/** Only a path of this app, whatever the link said. */
function destination(next: string | null): string {
  return next && /^\/(?![/\\])\S*$/.test(next) ? next : "/";
}

export default function SignInPage() {
  const [params] = useSearchParams();
  const failure = params.get("error");
  return (
    <Loaded query={useSession()}>
      {({ user, methods }) =>
        user ? (
          <Navigate to={destination(params.get("next")) + location.hash} replace />
        ) : (
          <main className={styles.page}>
            <title>Sign in · Stretto</title>
            <img src="/icon.svg" alt="" width={44} height={44} />
            <h1>Sign in to Stretto</h1>
            <div className={`card stack ${styles.card}`}>
              {failure && (
                <Notice tone="danger">
                  {failure === "forbidden"
                    ? "You have no account here. Ask an admin to add you."
                    : "Single sign-on did not work. Try again; the server's log has the cause."}
                </Notice>
              )}
              {methods.includes("oidc") && (
                <>
                  <a
                    className="button primary"
                    href="/api/oidc/start"
                    onClick={() => rememberDestination(destination(params.get("next")))}
                  >
                    Continue with single sign-on
                  </a>
                  <div className={`row muted small ${styles.or}`}>or</div>
                </>
              )}
              <Credentials methods={methods} />
            </div>
          </main>
        )
      }
    </Loaded>
  );
}

function Credentials({ methods }: Pick<Schemas["Session"], "methods">) {
  const hasPasswords = methods.includes("password");
  const [withKey, setWithKey] = useState(!hasPasswords);
  const signIn = useAction((body: Schemas["Credentials"]) => unwrap(api.POST("/api/session", { body })), {
    inline: true,
    refresh: [],
    onSuccess: (session) => {
      // What is cached may be another user's.
      queryClient.removeQueries({ predicate: ({ queryKey }) => queryKey[0] !== "session" });
      queryClient.setQueryData(["session"], session);
    },
  });
  function submit(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    signIn.mutate(Object.fromEntries(new FormData(event.currentTarget)));
  }
  return (
    <form key={String(withKey)} className="stack" onSubmit={submit}>
      {withKey ? (
        <Field
          label="API key"
          hint={
            <>
              On your own machine, <code>stretto dashboard</code> opens a page that is signed in.
            </>
          }
        >
          <Input name="token" type="password" required autoFocus />
        </Field>
      ) : (
        <>
          <Field label="Email">
            <Input name="email" type="email" autoComplete="username" required autoFocus />
          </Field>
          <Field label="Password">
            <Input name="password" type="password" autoComplete="current-password" required />
          </Field>
        </>
      )}
      <ErrorNotice error={signIn.error} />
      <Button type="submit" variant={methods.includes("oidc") ? "default" : "primary"} busy={signIn.isPending}>
        Sign in
      </Button>
      {hasPasswords && (
        <Button
          variant="ghost"
          onClick={() => {
            signIn.reset();
            setWithKey(!withKey);
          }}
        >
          {withKey ? "Use a password" : "Use an API key"}
        </Button>
      )}
    </form>
  );
}
