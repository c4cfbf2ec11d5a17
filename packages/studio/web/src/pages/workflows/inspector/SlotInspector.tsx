import { ArrowDown, ArrowUp, Plus, Trash2 } from "lucide-react";
import { sentenceCase } from "@/lib/format";
import { Button, IconButton } from "@/ui";
import type { JsonSchema } from "@/ui/SchemaForm";
import { useBuilder } from "../builder/context";
import { ICONS } from "../canvas/icons";
import { setIn } from "../model/data";
import type { Box, Place } from "../model/diagram";
import { issuesAt } from "../model/issues";
import { moveMember, placePath, relabel } from "../model/slots";
import { Member, MemberSelect } from "./Member";
import { Fields, Head, NameField, Section } from "./parts";

const KEYS = { type: "array", items: { type: "string" } };
const NAMED: JsonSchema = { properties: { name: { type: "string" } }, required: ["name"] };
const BOARD_ENTRY: JsonSchema = { properties: { reads: KEYS, writes: KEYS }, required: ["reads", "writes"] };

/** The id that `box` has once the key at `place` is another. */
function idWith(box: Box, place: Place, key: string | number): string {
  const parts = (box.path ?? []).with(place.group.path.length, key);
  return `/${parts.slice(3).join("/")}`;
}

function Order({ box, place }: { box: Box; place: Place }) {
  const { edit } = useBuilder();
  const { group, index } = place;
  const move = (to: number) =>
    edit((data) => moveMember(data, place, to), { select: [group.keyed ? box.id : idWith(box, place, to)] });
  return (
    <>
      <IconButton
        icon={ArrowUp}
        label={`Move ${group.noun} earlier`}
        disabled={index === 0}
        onClick={() => move(index - 1)}
      />
      <IconButton
        icon={ArrowDown}
        label={`Move ${group.noun} later`}
        disabled={index === group.keys.length - 1}
        onClick={() => move(index + 1)}
      />
    </>
  );
}

export function SlotInspector({ box }: { box: Box }) {
  const { issues, locked, edit, add } = useBuilder();
  const { place, record, path } = box;
  const role = sentenceCase(box.role ?? "");
  const isMember = place && path;
  const aim = { id: box.id, dropped: true };
  return (
    <>
      <Head
        icon={ICONS[box.kind]}
        title={box.title}
        kind={isMember ? `${role} ${place.index + 1} of ${place.group.keys.length}` : role}
        removes={box.member && box.id}
      >
        {isMember && <Order box={box} place={place} />}
      </Head>
      <Section>
        <MemberSelect
          label="Filled by"
          value={box.member}
          error={path && issuesAt(issues, path)[0]?.message}
          onChange={(name) => add({ kind: "agent", name }, aim)}
        />
        {!locked && !box.member && (
          <Button icon={Plus} onClick={() => add({ kind: "new" }, aim)}>
            New agent
          </Button>
        )}
        {isMember && place.group.keyed && (
          <NameField
            label="Label"
            value={String(path.at(-1))}
            hint={box.role === "route" ? "The classifier answers with it." : undefined}
            rename={(label) => {
              const id = idWith(box, place, label);
              return edit((data) => relabel(data, place, label), { quiet: true, select: [id], renamed: [box.id, id] });
            }}
          />
        )}
      </Section>
      {record && (
        <Section title={`${sentenceCase(record.group.noun)} ${record.index + 1} of ${record.group.keys.length}`}>
          <Fields path={placePath(record)} schema={record.group.noun === "agent" ? BOARD_ENTRY : NAMED} />
          {!locked && (
            <div className="row">
              <Order box={box} place={record} />
              <Button
                size="sm"
                className="push"
                icon={Trash2}
                onClick={() => edit((data) => setIn(data, placePath(record), undefined), { select: [] })}
              >
                Remove {record.group.noun}
              </Button>
            </div>
          )}
        </Section>
      )}
      <Member box={box} />
    </>
  );
}
