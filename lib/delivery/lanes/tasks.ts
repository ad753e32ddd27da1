/** What `deliver` asks of a lane, and what it gets back. */

import { createHash } from "node:crypto";
import type { ChangefeedConfig, SourceConfig } from "../../config/config.ts";
import type { Slice } from "../../log/window.ts";
import type { TriedPaths } from "../../rules/idle.ts";
import type { Rules } from "../../rules/rules.ts";
import type { TableVersion } from "../../schema/events.ts";
import type { Table } from "../../schema/table.ts";
import type { Listing } from "../../transform/deferred/backlog.ts";
import type { Notes } from "../../transform/deferred/play.ts";
import type { RouteBasis } from "../../transform/routes.ts";
import type { Way } from "../../transform/routing/way.ts";
import type { SplitSettings } from "../../transform/split.ts";

/** Raise it when a task or an answer changes its meaning: during a deployment, two releases meet. */
const FORMAT = 2;

export interface RoundName {
  readonly key: string;
  readonly incarnation: string;
  readonly number: number;
}

export interface EncodeTask {
  readonly kind: "encode";
  readonly round: RoundName;
  readonly nowMs: number;
  readonly source: SourceConfig;
  readonly splitting: SplitSettings;
  /** The listing's ids count through these. */
  readonly slices: readonly Omit<Slice, "first">[];
  readonly listing: Listing;
  readonly courses: readonly CourseOutline[];
  readonly briefs: ReadonlyMap<TableVersion, unknown>;
}

export interface CourseOutline {
  readonly basis: RouteBasis;
  readonly way: Pick<Way, "table" | "shard"> | string;
  /** A process that started earlier or later may have another key for a mask. */
  readonly treatments: string;
}

export interface EncodeAnswer {
  readonly notes: Notes;
  /** Each table is named by its place in `briefs`. */
  readonly pieces: readonly { readonly table: number; readonly firstTs: bigint; readonly piece: unknown }[];
  /** A lane of an earlier release leaves it out. */
  readonly triedPaths?: readonly TriedPaths[];
}

export interface PublishTask {
  readonly kind: "publish";
  readonly round: RoundName;
  readonly job: unknown;
}

export type Task = EncodeTask | PublishTask;

export interface Request {
  readonly terms: string;
  readonly task: Task;
}

/** A lane takes a task only from a process with the same. */
export function termsOf({ id, sink, rules }: ChangefeedConfig): string {
  return createHash("sha256")
    .update(JSON.stringify([FORMAT, id, sink, rules]))
    .digest("base64");
}

export function treatmentsOf(rules: Rules, table: Table, { incarnation }: RoundName): string {
  const treatmentOf = rules.covers(table) ? rules.treatments(table, incarnation) : undefined;
  return treatmentOf ? table.columns.map(({ name }) => treatmentOf(name)).join() : "";
}
