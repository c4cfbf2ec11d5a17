import { useProject } from "@/lib/project";
import { useSession } from "@/lib/session";
import { useFilters } from "@/lib/useFilters";
import { Page, Tabs } from "@/ui";
import { Keys } from "./Keys";
import { Models } from "./Models";

const TABS = [
  { id: "models", label: "Models" },
  { id: "keys", label: "Keys and spend" },
] as const;

export default function ProvidersPage() {
  const { isOwner } = useProject();
  const isAdmin = useSession().data?.user?.admin ?? false;
  const [{ tab }, setFilters] = useFilters({ tab: "models" });
  return (
    <Page title="Providers">
      {isOwner ? (
        <Tabs label="Providers" tabs={TABS} value={tab} onChange={(tab) => setFilters({ tab })}>
          {tab === "keys" ? <Keys isAdmin={isAdmin} /> : <Models />}
        </Tabs>
      ) : (
        <Models />
      )}
    </Page>
  );
}
