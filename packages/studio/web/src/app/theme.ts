import { Monitor, Moon, Sun } from "lucide-react";
import { useStored } from "@/lib/useStored";

export const THEMES = [
  { id: "system", label: "System theme", icon: Monitor },
  { id: "light", label: "Light theme", icon: Sun },
  { id: "dark", label: "Dark theme", icon: Moon },
] as const;

export function useTheme() {
  return useStored<(typeof THEMES)[number]["id"]>("theme", "system");
}
