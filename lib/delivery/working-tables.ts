import { createHash } from "node:crypto";
import type { Log } from "../base/runtime.ts";
import type { SourceConfig } from "../config/config.ts";
import { DEFAULT_SOURCE_NAME } from "../model/channel.ts";
import type { Rules } from "../rules/rules.ts";
import type { Table } from "../schema/table.ts";
import { followFilter } from "../transform/left-out.ts";
import { type Reselection, reselections, type Treatments, treatmentsIn } from "../transform/reselection.ts";
import { Routes } from "../transform/routes.ts";
import type { Tables } from "../transform/tables.ts";
import type { Frontier } from "./frontier.ts";

const BROKEN = "While its source was not read, the stream was replaced or may have dropped records.";

export type StoredTables = ReturnType<Tables["toJSON"]> & {
  readonly treatments?: Treatments | undefined;
  /** That of `treatments`. It outlasts a replay that takes them over. */
  readonly salt?: string | undefined;
  readonly unreadSinceMs?: number | undefined;
};

/** One source's catalog, with what a changefeed's configuration makes of it. */
export class WorkingTables {
  readonly source: string;
  readonly tables: Tables;
  readonly rules: Rules;
  /** What the configuration has changed since the source's last round, until a round takes it. */
  readonly reselected: Reselection[];
  /** Its marks have changed outside a round, and the sink has yet to be told. */
  hasNewMarks: boolean;
  /** These two are set by `open`. */
  routes!: Routes;
  dumpDigest: string | undefined;
  private readonly salt: string;
  private treatments: Treatments | undefined;
  private unreadSinceMs: number | undefined;
  private storedRevision: number;

  constructor(source: string, tables: Tables, rules: Rules, stored: StoredTables | undefined, salt: string) {
    this.source = source;
    this.tables = tables;
    this.rules = rules;
    this.salt = salt;
    this.treatments = stored?.treatments;
    this.unreadSinceMs = stored?.unreadSinceMs;
    this.reselected = reselections(tables, rules, this.treatments, treatmentsIn(tables, rules, salt));
    this.storedRevision = stored && (!stored.treatments || this.reselected.length > 0) ? -1 : tables.storedRevision;
    this.hasNewMarks = followFilter(tables, rules, this.unreadSinceMs === undefined);
  }

  /** Before each of the source's rounds. Each dump is taken in once, or it would undo the DDL that has arrived since. */
  async open(config: SourceConfig, storedDigest: string | undefined, log: Log): Promise<void> {
    if (this.routes) return;
    const { tables, rules } = this;
    const { schemaSql } = config;
    this.routes = new Routes(tables, rules, config);
    this.dumpDigest = schemaSql === undefined ? storedDigest : createHash("sha256").update(schemaSql).digest("base64");
    if (schemaSql === undefined || this.dumpDigest === storedDigest) return;
    const { loadSchemaDump } = await import("../schema/dump.ts");
    tables.catalog.adopt(await loadSchemaDump(schemaSql, log));
    tables.targets.isChecked = false;
  }

  /** The tables of a source that is taken away, or given another name, stay in the sink and fall behind. */
  leave(nowMs: number): void {
    const held = this.unreadSinceMs === undefined ? this.heldTables() : [];
    if (held.length === 0) return;
    this.setUnreadSince(nowMs);
    for (const table of held)
      this.tables.stale.mark(table, "unread", `The changefeed no longer reads its source, ${spelt(this.source)}.`);
  }

  /** At a turn of the source's own, since only a look at its stream tells whether it can go on where it was. */
  rejoin({ unbrokenSinceMs = 0 }: Frontier): void {
    if (this.unreadSinceMs === undefined) return;
    const { stale, following } = this.tables;
    const isBroken = unbrokenSinceMs > this.unreadSinceMs;
    this.setUnreadSince(undefined);
    for (const table of this.heldTables()) {
      stale.unmark(table, "unread");
      if (following.get(table)?.lapsed) stale.mark(table, "gap", "For a time, its server was not read.");
      else if (isBroken) stale.mark(table, "gap", BROKEN);
    }
  }

  markUnstored(): void {
    this.storedRevision = -1;
  }

  get hasChanged(): boolean {
    return this.tables.storedRevision !== this.storedRevision;
  }

  store(): StoredTables {
    const { tables, rules, salt, unreadSinceMs } = this;
    // A round of another source must not pass a change of selector off as dealt with.
    const isPending = this.reselected.length > 0;
    if (!isPending) {
      this.treatments = treatmentsIn(tables, rules, salt);
      this.storedRevision = tables.storedRevision;
    }
    return { ...tables.toJSON(), treatments: this.treatments, salt, unreadSinceMs };
  }

  private heldTables(): Table[] {
    const { tables } = this;
    const followed = tables.catalog.tables().filter((table) => tables.following.get(table));
    return [...new Set([...tables.inSink(), ...followed])];
  }

  private setUnreadSince(ms: number | undefined): void {
    this.unreadSinceMs = ms;
    this.hasNewMarks = true;
    this.markUnstored();
  }
}

/** A file need not have had the default source written in it, so its name alone tells little. */
function spelt(source: string): string {
  return source === DEFAULT_SOURCE_NAME ? `${source}, which needs a [source] once others are named` : source;
}
