import { createHash } from "node:crypto";
import type { SourceConfig } from "../config/config.ts";
import { loadEnvelope, seal } from "../log/envelope.ts";
import type { Storage } from "../log/log.ts";
import type { Rules } from "../rules/rules.ts";
import { Routes } from "../transform/routes.ts";
import { Tables } from "../transform/tables.ts";
import type { Progress, RoundDraft } from "./rounds.ts";

type Stored = Pick<Progress, "tablesKey" | "dumpDigest">;

/** A changefeed's catalog and routes in memory. A round moves them, so they are good only if that round commits. */
export class WorkingTables {
  readonly tables: Tables;
  readonly routes: Routes;
  private stored: Stored;
  private storedRevision: number;

  private constructor(tables: Tables, rules: Rules, source: SourceConfig, stored: Stored | undefined) {
    this.tables = tables;
    this.routes = new Routes(tables, rules, source);
    this.stored = { tablesKey: stored?.tablesKey, dumpDigest: stored?.dumpDigest };
    this.storedRevision = tables.storedRevision;
  }

  static async load(storage: Storage, rules: Rules, source: SourceConfig, stored: Stored | undefined) {
    const working = new WorkingTables(await loadTables(storage, stored?.tablesKey), rules, source, stored);
    if (source.schemaSql !== undefined) await working.adopt(source.schemaSql, storage);
    return working;
  }

  /** Stores the catalog with a round if it has changed, and says where it is. */
  store(draft: RoundDraft): Stored {
    if (this.tables.storedRevision !== this.storedRevision) {
      const tablesKey = `${draft.key}.tables`;
      draft.upload(tablesKey, seal(this.tables));
      this.stored = { ...this.stored, tablesKey };
      this.storedRevision = this.tables.storedRevision;
    }
    return this.stored;
  }

  /** Each dump is taken in once, or it would undo the DDL that has arrived since. */
  private async adopt(sql: string, { runtime }: Storage): Promise<void> {
    const dumpDigest = createHash("sha256").update(sql).digest("base64");
    if (dumpDigest === this.stored.dumpDigest) return;
    const { loadSchemaDump } = await import("../schema/dump.ts");
    this.tables.catalog.adopt(await loadSchemaDump(sql, runtime.log));
    this.stored = { ...this.stored, dumpDigest };
  }
}

export async function loadTables({ objects }: Storage, key: string | undefined): Promise<Tables> {
  if (key === undefined) return Tables.empty();
  return Tables.restore((await loadEnvelope<ReturnType<Tables["toJSON"]>>(objects, key)).head);
}
