import {
  Activity,
  Bot,
  Coins,
  Database,
  FlaskConical,
  GitCompareArrows,
  Inbox,
  LayoutDashboard,
  ListChecks,
  ListTree,
  type LucideIcon,
  MessagesSquare,
  Plug,
  Ruler,
  ShieldCheck,
  TrendingUp,
  Users,
  Workflow,
} from "lucide-react";

interface Destination {
  page: string;
  label: string;
  icon: LucideIcon;
}

/** A project's pages, for the sidebar and the command palette. */
export const NAVIGATION: { group: string; links: Destination[] }[] = [
  {
    group: "",
    links: [
      { page: "overview", label: "Overview", icon: LayoutDashboard },
      { page: "inbox", label: "Inbox", icon: Inbox },
    ],
  },
  {
    group: "Build",
    links: [
      { page: "agents", label: "Agents", icon: Bot },
      { page: "workflows", label: "Workflows", icon: Workflow },
      { page: "simulate", label: "Simulate", icon: MessagesSquare },
      { page: "diff", label: "Diff", icon: GitCompareArrows },
    ],
  },
  {
    group: "Observe",
    links: [
      { page: "runs", label: "Runs", icon: ListTree },
      { page: "traces", label: "Traces", icon: Activity },
      { page: "costs", label: "Costs", icon: Coins },
    ],
  },
  {
    group: "Improve",
    links: [
      { page: "datasets", label: "Datasets", icon: Database },
      { page: "evaluators", label: "Evaluators", icon: Ruler },
      { page: "evaluations", label: "Evaluations", icon: ListChecks },
      { page: "experiments", label: "Experiments", icon: FlaskConical },
      { page: "optimizations", label: "Optimizations", icon: TrendingUp },
    ],
  },
  {
    group: "Manage",
    links: [
      { page: "governance", label: "Governance", icon: ShieldCheck },
      { page: "providers", label: "Providers", icon: Plug },
      { page: "members", label: "Members", icon: Users },
    ],
  },
];
