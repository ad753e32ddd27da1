/** A table's changes in a hive lake, under every name that it has had. */
import { isSameName, type TableName } from "../../schema/table.ts";
import { deleted } from "../../sinks/files/conflicts.ts";
import { loadDescriptions } from "../../sinks/files/descriptions.ts";
import type { Current, LakeTable } from "../../sinks/lake/history.ts";
import { hiveFolder, METADATA_KEY } from "../../sinks/lake/layout.ts";
import { loadPast } from "../../sinks/lake/past.ts";
import type { ObjectStore } from "../../stores/stores.ts";
import { tableOf } from "../readers/hive-steps.ts";
import type { HiveChange } from "./hive-change.ts";
import { openHiveFile } from "./hive-files.ts";
import { covers } from "./hive-names.ts";
import { columnOf, heldIn, keyNamesIn } from "./hive-rows.ts";
import { type ColumnRename, type FileHolder, type HeldChange, LAKE, placeOf } from "./holder.ts";
import type { LakeAccess } from "./lake-access.ts";
import type { Subject } from "./subject.ts";

const FILE_NAME = /\/(\d+)-(\d+)\.[a-z.]+$/;

/** Files after `throughTs` are left alone: their round may have to be published again. */
export async function openHiveLake(
  store: ObjectStore,
  location: string,
  target: TableName,
  throughTs: bigint,
): Promise<LakeAccess> {
  if (throughTs > 0n && !(await store.get(METADATA_KEY))) throw deleted(location);
  const tables = await loadDescriptions(store);
  const own = tables.find((table) => isSameName(table, target));
  if (!own) return { renames: [], holders: () => [] };
  const past = await loadPast(store, own);
  const currents = [...past, own].flatMap(({ current }) => current ?? []);
  const spans = currents.flatMap(({ spans }) => spans);
  const homes = tables.filter((table) => table === own || spans.some(({ alias }) => alias === table.alias));
  const others = tables.flatMap((table) => (table === own ? [] : (table.current?.spans ?? [])));

  /** A prefix can also hold the rows of a table that had the name before, or took it over. */
  function isOwn({ alias }: LakeTable, ts: bigint): boolean {
    if (own?.current?.spans.some((span) => covers(span, alias, ts))) return true;
    if (others.some((span) => covers(span, alias, ts))) return false;
    return alias === own?.alias || spans.some((span) => span.alias === alias && ts < BigInt(span.beforeTs ?? 0));
  }

  const homeOf = (key: string) => homes.find((table) => key.startsWith(`${hiveFolder(table)}/`)) as LakeTable;

  async function* files(after = ""): AsyncGenerator<string> {
    const keys: string[] = [];
    for (const home of homes) {
      for await (const { key } of store.list(`${hiveFolder(home)}/dt=`)) {
        const ts = FILE_NAME.exec(key)?.[1];
        if (ts && (throughTs === 0n || BigInt(ts) <= throughTs) && isOwn(home, BigInt(ts))) keys.push(key);
      }
    }
    yield* keys.filter((key) => key > after).sort();
  }

  async function* read(key: string, subject: Subject): AsyncGenerator<Iterable<HeldChange>> {
    const [stored, home] = [await store.get(key), homeOf(key)];
    const file = stored && (await openHiveFile(key, stored, home.protocol));
    if (file) yield heldIn(file.changes, { own: own as LakeTable, past, home }, subject);
  }

  /** A file that ends up empty stays: a stale invocation could otherwise create it again, with its rows. */
  async function remove(key: string, ids: ReadonlySet<string>): Promise<void> {
    for (let stored = await store.getTagged(key); stored; stored = await store.getTagged(key)) {
      const file = await openHiveFile(key, stored.body, homeOf(key).protocol);
      const kept = file.changes.map((change) => !ids.has(idOf(change)));
      if (!kept.includes(false)) return;
      const body = file.keeping((place) => kept[place] as boolean);
      if ((await store.replace(key, body, stored.tag)) === "replaced") return;
    }
  }

  const last = currents.at(-1);
  return {
    definition: last && tableOf(own, last),
    renames: currents.flatMap((current) => renamesIn(current, homes)),
    keys: currents.flatMap(({ keys }) => keys.map(keyNamesIn)),
    holders: (subject): FileHolder[] => [{ name: LAKE, files, read: (key) => read(key, subject), remove }],
  };
}

const idOf = ({ letter, ts, seq }: HiveChange) => placeOf(letter, ts, seq).id;

function renamesIn({ columns, spans }: Current, homes: readonly LakeTable[]): ColumnRename[] {
  return spans.flatMap(({ alias, sources }) => {
    const home = homes.find((table) => table.alias === alias) as LakeTable;
    return columns.flatMap(({ name }, place) =>
      (sources[place] ?? []).flatMap(({ field }): ColumnRename[] =>
        field ? [[columnOf(home, field), name.toLowerCase()]] : [],
      ),
    );
  });
}
