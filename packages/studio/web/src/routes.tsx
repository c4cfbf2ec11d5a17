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
  page("overview", () => import("./pages/overview/OverviewPage")),
  // Build
  page("agents", () => import("./pages/agents/AgentsPage")),
  page("agents/:id", () => import("./pages/agents/AgentPage")),
  page("diff", () => import("./pages/diff/DiffPage")),
  page("workflows", () => import("./pages/workflows/WorkflowsPage")),
  page("workflows/:id", () => import("./pages/workflows/BuilderPage")),

  // Observe
  page("simulate", () => import("./pages/simulate/SimulatePage")),
  page("runs", () => import("./pages/runs/RunsPage")),
  page("runs/:id", () => import("./pages/runs/RunPage")),
  page("inbox", () => import("./pages/inbox/InboxPage")),
  page("traces", () => import("./pages/traces/TracesPage")),
  page("costs", () => import("./pages/costs/CostsPage")),

  // Improve
  page("datasets", () => import("./pages/measuring/datasets/DatasetsPage")),
  page("datasets/:id", () => import("./pages/measuring/datasets/DatasetPage")),
  page("evaluators", () => import("./pages/measuring/evaluators/EvaluatorsPage")),
  page("evaluations", () => import("./pages/measuring/evaluations/EvaluationsPage")),
  page("evaluations/new", () => import("./pages/measuring/evaluations/NewEvaluationPage")),
  page("evaluations/compare", () => import("./pages/measuring/evaluations/ComparePage")),
  page("evaluations/:id", () => import("./pages/measuring/evaluations/EvaluationPage")),
  page("experiments", () => import("./pages/measuring/experiments/ExperimentsPage")),
  page("experiments/new", () => import("./pages/measuring/experiments/NewExperimentPage")),
  page("experiments/:id", () => import("./pages/measuring/experiments/ExperimentPage")),
  page("optimizations", () => import("./pages/measuring/optimizations/OptimizationsPage")),
  page("optimizations/new", () => import("./pages/measuring/optimizations/NewOptimizationPage")),
  page("optimizations/:id", () => import("./pages/measuring/optimizations/OptimizationPage")),

  // Manage
  page("governance", () => import("./pages/governance/GovernancePage")),
  page("providers", () => import("./pages/providers/ProvidersPage")),
  page("members", () => import("./pages/accounts/MembersPage")),
];

const otherPages: RouteObject[] = [
  { index: true, Component: Home },
  page("projects", () => import("./pages/projects/ProjectsPage")),
  page("docs/*", () => import("./pages/docs/DocsPage")),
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
