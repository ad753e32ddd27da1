/** What the sink keeps in a table's properties and its snapshots' summaries, for itself and for readers. */
import { requireFormat } from "../../base/errors.ts";
import type { ColumnType } from "../../model/column-type.ts";
import type { TableName } from "../../schema/table.ts";
import { FORMAT, type Mark, type Scope, type Subject } from "./plan.ts";

/** In a snapshot's summary: the commit-ts of the last transaction that it holds. */
export const COMMIT_TS = "tailrace.commit-ts";
/** In a snapshot's summary: the step that wrote its rows. */
export const STEP = "tailrace.step";
/** In a snapshot's summary, where its rows may not be those of a table at the source. */
export const CONDITION = "tailrace.condition";
/** Pins the sink's last snapshot while a load runs. */
export const LOAD_TAG = "tailrace-load";

export interface LakeColumn {
  /** Iceberg's field id. */
  readonly id: number;
  readonly name: string;
  readonly type: ColumnType;
  /** In a history table, the source's column that it held until that was dropped or changed its type. */
  readonly formerly?: string | undefined;
}

export interface Definition {
  /** In the order of a row's cells. */
  readonly columns: readonly LakeColumn[];
  /** Field ids; empty for a table without a key. */
  readonly key: readonly number[];
  /** The field id of `_unfit`, once a value has needed it. */
  readonly unfit?: number | undefined;
}

export interface Progress {
  readonly changefeed: string;
  readonly incarnation: string;
  readonly round: number;
  readonly roundId: string;
  /** The place in that round's plan of the last step taken; -1 in a table that has only been made. */
  readonly step: number;
  readonly commitTs: string;
  /** Every table of the changefeed had all changes up to this commit-ts before the round began. */
  readonly afterTs?: string | undefined;
}

/** A load under way. Files with a data sequence number up to this one hold the rows from before it. */
export interface OpenLoad {
  readonly beginTs: string;
  readonly sequenceNumber: number;
  readonly scope?: Scope | undefined;
}

/** A shard of a merged table was renamed, or some of its columns were. */
export interface ShardRename {
  readonly shard: string;
  readonly to?: string | undefined;
  /** Pairs of an old name and a new one. */
  readonly columns?: readonly (readonly [string, string])[] | undefined;
  /** Changes before this commit-ts have the old names, and so have files that were added up to this sequence number. */
  readonly beforeTs: string;
  readonly sequenceNumber: number;
}

/** Each member is the JSON value of the property `tailrace.<member>`. */
export interface Notes {
  readonly format: number;
  readonly table: Subject;
  readonly definition: Definition;
  readonly progress: Progress;
  /** The fields of the partition spec that the sink last chose, each as its source's id and its transform. */
  readonly partitioning?: readonly string[] | undefined;
  /** How many rows are live. */
  readonly rows?: number | undefined;
  /** The source has dropped the table, or renamed it. */
  readonly gone?: true | undefined;
  /** The names that its rows had before renames, oldest first, each with the commit-ts at which they left it. */
  readonly formerNames?: readonly (TableName & { readonly beforeTs: string })[] | undefined;
  /** Oldest first. */
  readonly shardRenames?: readonly ShardRename[] | undefined;
  readonly stale?: readonly Mark[] | undefined;
  readonly loads?: readonly OpenLoad[] | undefined;
  /** The last round with a partial update of a row that it lacked, unless it has been emptied or a load has begun since. */
  readonly lackedIn?: string | undefined;
}

const MEMBERS = [
  "format",
  "table",
  "definition",
  "progress",
  "partitioning",
  "rows",
  "gone",
  "formerNames",
  "shardRenames",
  "stale",
  "loads",
  "lackedIn",
] as const;
type Properties = Readonly<Record<string, string>>;

/** `undefined` for a table that Tailrace did not make, or whose notes someone has spoilt. */
export function readNotes(properties: Properties = {}): Notes | undefined {
  let notes: Partial<Notes>;
  try {
    const texts = MEMBERS.map((member) => [member, properties[`tailrace.${member}`]] as const);
    notes = Object.fromEntries(texts.flatMap(([member, text]) => (text ? [[member, JSON.parse(text)]] : [])));
  } catch {
    return undefined;
  }
  if (notes.format === undefined) return undefined;
  requireFormat("An Iceberg table", notes.format, FORMAT);
  return notes.table && notes.definition && notes.progress ? (notes as Notes) : undefined;
}

/** The properties that hold `notes`, and those that must not be there. */
export function writeNotes(notes: Notes): { present: Record<string, string>; absent: string[] } {
  const [present, absent] = [{} as Record<string, string>, [] as string[]];
  for (const member of MEMBERS) {
    const value = notes[member];
    if (value === undefined || (Array.isArray(value) && value.length === 0)) absent.push(`tailrace.${member}`);
    else present[`tailrace.${member}`] = JSON.stringify(value);
  }
  return { present, absent };
}

/** Properties tell only of the present, so a snapshot keeps what a reader of the past must know. */
export function summaryOf({ progress, gone, loads, stale }: Notes): Record<string, string> {
  const condition = gone ? "gone" : stale?.length ? "stale" : loads?.length ? "loading" : undefined;
  return { [STEP]: stepToken(progress), [COMMIT_TS]: progress.commitTs, ...(condition && { [CONDITION]: condition }) };
}

export function stepToken({ roundId, step }: Progress): string {
  return `${roundId}:${step}`;
}
