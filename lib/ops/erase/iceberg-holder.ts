/** A table's rows in every snapshot of its Iceberg table and in its history, under every name that it has had. */
import { hashText } from "../../base/hash.ts";
import type { CatalogConfig } from "../../iceberg/catalogs/config.ts";
import { openCatalog } from "../../iceberg/catalogs/open.ts";
import type { LiveFile } from "../../iceberg/data-file.ts";
import { MissingFile } from "../../iceberg/file-io.ts";
import { currentSchema, type Snapshot, schemaById } from "../../iceberg/metadata.ts";
import { openParquet } from "../../iceberg/parquet/reader.ts";
import { deletedRows, planScan, readLiveRows, type ScanTask } from "../../iceberg/scan.ts";
import { sortKey } from "../../log/log.ts";
import { isSameName, type Table, type TableName } from "../../schema/table.ts";
import { COMMIT_TS, type ShardRename } from "../../sinks/iceberg/properties.ts";
import { type NotedTable, notedTables } from "../readers/iceberg-tables.ts";
import { type HeldChange, HISTORY, type Holder, icebergHolder, LAKE } from "./holder.ts";
import { purgeTable } from "./iceberg-purge.ts";
import { type Doubts, fieldsIn, historyChange, retiredNames, rowReader } from "./iceberg-rows.ts";
import { ShardRenames } from "./iceberg-shards.ts";
import type { LakeAccess, LakeEnvironment } from "./lake-access.ts";

const REMOVED_LATER =
  "The catalog removes the files of expired snapshots itself, some days later. Until then they keep the rows.";

interface Home extends NotedTable {
  readonly name: string;
  /** Earlier rows have gone to another table with a rename. */
  readonly fromTs: bigint;
  /** Set under a former name: when the rows left it. */
  readonly beforeTs?: bigint | undefined;
  readonly doubts?: Doubts;
  /** A statement on one shard edits its rows in a merged table, while the history shows them as current and unchanged. */
  readonly hasUnseenEdits?: boolean;
  readonly shards?: ShardRenames | undefined;
}

/** A data file through the snapshots that have it. */
interface Tenure {
  readonly file: LiveFile;
  /** Its first snapshot, and each in which it has other deletes. */
  readonly states: { readonly number: number; readonly task: ScanTask }[];
  last: Snapshot;
  /** The sequence number of the first snapshot without it. */
  until?: number | undefined;
}

export async function openIcebergLake(
  config: CatalogConfig,
  target: TableName,
  env: LakeEnvironment,
): Promise<LakeAccess> {
  const catalog = await openCatalog(config, env);
  const all = await notedTables(catalog);
  const named = (name: TableName) => all.filter(({ notes }) => isSameName(notes.table, name));
  const own = named(target).find(({ notes }) => !notes.table.history);
  const formerNames = (own?.notes.formerNames ?? []).filter((name) => !isSameName(name, target));
  const othersNames = all.flatMap((one) => (one === own || one.notes.gone ? [] : (one.notes.formerNames ?? [])));
  // Rows that were renamed aside and then dropped, as after an online schema change, are in no other table's care.
  const names = [target, ...formerNames];
  const isKnown = (name: TableName) => names.some((other) => isSameName(name, other));
  const isTaken = (name: TableName) => isKnown(name) || othersNames.some((other) => isSameName(name, other));
  const dropped = all.flatMap(({ notes: { gone, table, formerNames } }) =>
    gone && !isTaken(table) && formerNames?.some(isKnown) ? { ...table, beforeTs: undefined } : [],
  );
  const homes = [{ ...target, beforeTs: undefined }, ...formerNames, ...dropped].flatMap((name, at) =>
    named(name).map((one): Home => {
      const beforeTs = name.beforeTs === undefined ? undefined : BigInt(name.beforeTs);
      const takenTs = othersNames.filter((other) => isSameName(other, name)).map((other) => BigInt(other.beforeTs));
      const fromTs = takenTs.reduce((last, ts) => (ts > last && ts < (beforeTs ?? ts + 1n) ? ts : last), 0n);
      return { ...one, fromTs, name: icebergHolder(one.notes.table.history ? HISTORY : LAKE, at), beforeTs };
    }),
  );
  const hasHistory = homes.some(({ notes }) => notes.table.history);
  const retired = named(target).flatMap(({ table, notes }) => retiredNames(table.metadata, notes));
  return {
    definition: own && definitionOf(own),
    renames: [],
    caveat: catalog.removesOrphans ? REMOVED_LATER : undefined,
    holders: (subject) =>
      homes.map((home) => {
        const isFormerName = home.beforeTs !== undefined;
        const names = new Set([...subject.droppedInShard, ...(isFormerName ? retired : [])]);
        const shards = subject.isShard ? new ShardRenames(own?.notes.shardRenames ?? [], subject) : undefined;
        return holderOf({
          ...home,
          doubts: { names, isFormerName },
          hasUnseenEdits: subject.isShard && hasHistory,
          shards,
        });
      }),
    async purge(purging) {
      for (const home of homes) {
        // Under a former name, only snapshots that are about to expire have the rows.
        const holdsRows = home.beforeTs === undefined || home.notes.table.history === true;
        if (
          !(await purgeTable(catalog, home.table.name, {
            ...purging,
            holder: home.name,
            holdsRows,
            runtime: env.runtime,
          }))
        )
          return false;
      }
      return true;
    },
  };
}

function definitionOf({ notes: { table, definition } }: NotedTable): Table {
  const columns = definition.columns.map(({ name, type }) => ({ name, type, nullable: true }));
  const primaryKey = definition.columns.filter(({ id }) => definition.key.includes(id)).map(({ name }) => name);
  return { database: table.database, name: table.name, columns, primaryKey, indexes: [], origin: "rows" };
}

const isWithin = ({ fromTs, beforeTs }: Home, ts: bigint) => ts >= fromTs && (beforeTs === undefined || ts < beforeTs);

function holderOf(home: Home): Holder {
  let tenures: Promise<Map<string, Tenure>> | undefined;
  let wipes: Promise<bigint[]> | undefined;
  const known = () => (tenures ??= tenuresIn(home));
  return {
    name: home.name,
    async *files(after = "") {
      yield* [...(await known()).keys()].filter((name) => name > after).sort();
    },
    async *read(name) {
      const tenure = (await known()).get(name) as Tenure;
      try {
        if (!home.notes.table.history) return yield* versionsIn(home, tenure);
        wipes ??= wipesIn(home);
        yield* historyIn(home, tenure, await wipes);
      } catch (error) {
        // An earlier erasure was killed while it removed the files of old snapshots.
        if (!(error instanceof MissingFile) || tenure.until === undefined) throw error;
      }
    },
  };
}

/** By a name that begins with the number of the commit that added the file. A history's snapshots only add rows. */
async function tenuresIn(home: Home): Promise<Map<string, Tenure>> {
  const { table, notes } = home;
  const tenures = new Map<string, Tenure>();
  let open: Tenure[] = [];
  let ts = home.fromTs;
  for (const snapshot of table.metadata.snapshots) {
    const number = snapshot["sequence-number"];
    // Another engine's compaction has no commit-ts.
    ts = BigInt(snapshot.summary[COMMIT_TS] ?? ts);
    if (!notes.table.history && !isWithin(home, ts)) continue;
    const present = (await planScan(table, snapshot)).tasks.map((task) => {
      const name = `${sortKey(task.file.fileSequenceNumber)} ${task.file.path}`;
      const tenure = tenures.get(name) ?? { file: task.file, states: [], last: snapshot };
      const pathsOf = (one: ScanTask | undefined) => one?.deletes.map(({ path }) => path).join();
      if (pathsOf(tenure.states.at(-1)?.task) !== pathsOf(task)) tenure.states.push({ number, task });
      tenures.set(name, Object.assign(tenure, { last: snapshot, until: undefined }));
      return tenure;
    });
    for (const tenure of open) if (tenure.last !== snapshot) tenure.until = number;
    open = present;
  }
  return tenures;
}

/** Each row is inserted by the first snapshot that has its file, and deleted by the first in which it is not live. */
async function* versionsIn(home: Home, tenure: Tenure): AsyncGenerator<HeldChange[]> {
  const { file, states, until = 0 } = tenure;
  const ends = new Float64Array(file.recordCount).fill(until);
  for (const { number, task } of states.toReversed()) {
    const deleted = await deletedRows(home.table.io, task).catch((error) =>
      error instanceof MissingFile ? undefined : Promise.reject(error),
    );
    for (const [row, isDeleted] of deleted?.entries() ?? []) if (isDeleted) ends[row] = number;
  }
  const [born, fileRank] = [states[0]?.number as number, hashText(file.path)];
  const isLater = ({ sequenceNumber }: ShardRename) => file.fileSequenceNumber <= sequenceNumber;
  for await (const { firstRow, rows } of groupsIn(home, tenure)) {
    yield rows.flatMap((row, at): HeldChange[] => {
      const { names, values } = home.shards?.follow(row, isLater) ?? row;
      const [position, end] = [firstRow + at, ends[firstRow + at] as number];
      const change = { id: String(position), names, mayBeOutdated: end !== 0 && home.hasUnseenEdits };
      // A live row comes last: under an earlier key, a younger one may have come and gone beside it.
      const order = [Number(end === 0), born, fileRank, position];
      const insert = { ...change, step: "opens", after: values, order: [...order, 0], adjoins: String(born) } as const;
      return end === 0
        ? [insert]
        : [insert, { ...change, step: "closes", before: values, order: [...order, 1], adjoins: String(end) }];
    });
  }
}

async function* historyIn(home: Home, tenure: Tenure, wipes: readonly bigint[]): AsyncGenerator<HeldChange[]> {
  const { shards } = home;
  for await (const { rows } of groupsIn(home, tenure)) {
    yield rows.flatMap((row) => {
      const isLater = ({ beforeTs }: ShardRename) =>
        BigInt(row.values[row.names.indexOf("_commit_ts")] as string) < BigInt(beforeTs);
      const { names, values } = shards?.follow(row, isLater) ?? row;
      const change = historyChange(names, values);
      if (!change || !isWithin(home, change.ts)) return [];
      return { ...change, mayBeOutdated: home.hasUnseenEdits, era: wipes.filter((ts) => ts <= change.ts).length };
    });
  }
}

async function* groupsIn({ table: { io, metadata }, notes, doubts }: Home, { file, last, until }: Tenure) {
  const schema = until === undefined ? undefined : schemaById(metadata, last["schema-id"]);
  const { fields, names, valuesOf } = rowReader(fieldsIn(file, schema, metadata, notes), metadata, notes, doubts);
  const reader = await openParquet(io, file);
  for (const group of reader.groups) {
    const columns = await reader.read(group, fields);
    yield {
      firstRow: group.firstRow,
      rows: Array.from({ length: group.rows }, (_, row) => ({ names, values: valuesOf(columns, row) })),
    };
  }
}

/** When the history says that its table was emptied. */
async function wipesIn({ table, notes }: Home): Promise<bigint[]> {
  const fields = currentSchema(table.metadata).fields.filter(({ name }) => name === "_op" || name === "_commit_ts");
  const { names, valuesOf } = rowReader(fields, table.metadata, notes);
  const wipes: bigint[] = [];
  for (const task of (await planScan(table)).tasks) {
    for await (const { columns, positions } of readLiveRows(table.io, task, fields)) {
      const rows = positions.map((_, row) => valuesOf(columns, row));
      for (const row of rows)
        if (row[names.indexOf("_op")] === "T") wipes.push(BigInt(row[names.indexOf("_commit_ts")] as string));
    }
  }
  return wipes;
}
