import type { ComponentType } from "react";
import { Navigate, type RouteObject } from "react-router";
import { Frame } from "./app/Frame";
import { Crashed, NotFound } from "./app/failures";
import { Home, InProject, RequireSession, Root } from "./app/gates";
import { Loading } from "./ui";

/** A page is its file's default export, and loads on the first visit. */
function page(path: string, load: () => Promise<{ default: ComponentType }>): RouteObject {
  return { path, lazy: async () => ({ Component: (await load()).default }), ErrorBoundary: Crashed };
}

/** Under /p/:project. */
const projectPages: RouteObject[] = [
  { index: true, element: <Navigate to="overview" replace /> },
  // Build

  // Observe

  // Improve

  // Manage
  page("members", () => import("./pages/accounts/MembersPage")),
];

const otherPages: RouteObject[] = [
  { index: true, Component: Home },
  page("users", () => import("./pages/accounts/UsersPage")),
  { path: "*", Component: NotFound },
];

export const routes: RouteObject[] = [
  {
    Component: Root,
    ErrorBoundary: Crashed,
    HydrateFallback: Loading,
    children: [
      page("sign-in", () => import("./pages/accounts/SignInPage")),
      {
        Component: RequireSession,
        children: [
          {
            Component: Frame,
            children: [{ path: "p/:project", Component: InProject, children: projectPages }, ...otherPages],
          },
        ],
      },
    ],
  },
];
