import { plural } from "@/lib/format";
import { Facts, Loaded } from "@/ui";
import { useBundles } from "../choices";
import { Tile, Tiles } from "../parts";
import { asText } from "../values";

export function BundleTiles({ value, onChange }: { value?: string | null; onChange: (id: string) => void }) {
  const bundles = useBundles();
  const chosen = bundles.data?.find(({ id }) => id === value);
  return (
    <Loaded query={bundles}>
      {(all) => (
        <>
          <Tiles legend="Bundle">
            {all.map(({ id, name, description, cases }) => (
              <Tile key={id} name="bundle" required title={name} checked={id === value} onChange={() => onChange(id)}>
                {description} {plural(cases, "case")}.
              </Tile>
            ))}
          </Tiles>
          {chosen && (
            <Facts
              facts={{
                Example: chosen.example.input,
                Expected: asText(chosen.example.expected),
                Origin: chosen.origin,
              }}
            />
          )}
        </>
      )}
    </Loaded>
  );
}
