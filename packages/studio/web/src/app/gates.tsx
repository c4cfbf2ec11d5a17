import { useEffect, useLayoutEffect } from "react";
import { Navigate, Outlet, useLocation, useParams } from "react-router";
import { ProjectContext, projectPath, useProjects } from "@/lib/project";
import { useSession } from "@/lib/session";
import { useStored } from "@/lib/useStored";
import { Confirmations, Loaded, Loading, Toasts } from "@/ui";
import { NotFound } from "./failures";
import { useTheme } from "./theme";
import { useFollowFile } from "./useFollowFile";

export function Root() {
  const [theme] = useTheme();
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
  }, [theme]);
  return (
    <>
      <Outlet />
      <Confirmations />
      <Toasts />
    </>
  );
}

export function RequireSession() {
  const { pathname, search, hash } = useLocation();
  const signIn = { pathname: "/sign-in", search: `?${new URLSearchParams({ next: pathname + search })}`, hash };
  return <Loaded query={useSession()}>{({ user }) => (user ? <Outlet /> : <Navigate to={signIn} replace />)}</Loaded>;
}

/** The project in the URL, or else the one last visited. */
export function useNearestProject() {
  const { project: id } = useParams();
  const [last] = useStored("project", "");
  const projects = useProjects().data ?? [];
  const byId = (wanted?: string) => projects.find((project) => project.id === wanted);
  return byId(id) ?? byId(last) ?? projects.find((project) => project.file) ?? projects[0];
}

export function Home() {
  const project = useNearestProject();
  return (
    <Loaded query={useProjects()}>
      {() => <Navigate to={project ? projectPath(project.id) : "/projects"} replace />}
    </Loaded>
  );
}

export function InProject() {
  const { project: id } = useParams();
  const projects = useProjects();
  const project = projects.data?.find((each) => each.id === id);
  const [, remember] = useStored("project", "");
  useEffect(() => {
    if (project) remember(project.id);
  }, [project, remember]);
  useFollowFile(project);

  if (!project) return <Loaded query={projects}>{() => (projects.isFetching ? <Loading /> : <NotFound />)}</Loaded>;
  return (
    <ProjectContext key={project.id} value={project}>
      <Outlet />
    </ProjectContext>
  );
}
