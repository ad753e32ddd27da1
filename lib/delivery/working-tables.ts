import { createHash } from "node:crypto";
import type { SourceConfig } from "../config/config.ts";
import { loadEnvelope, seal } from "../log/envelope.ts";
import type { Storage } from "../log/log.ts";
import type { Rules } from "../rules/rules.ts";
import { type Reselection, reselections, type Treatments, treatmentsIn } from "../transform/reselection.ts";
import { Routes } from "../transform/routes.ts";
import { Tables } from "../transform/tables.ts";
import type { Progress, RoundDraft } from "./rounds.ts";

type Stored = Pick<Progress, "tablesKey" | "dumpDigest">;
type StoredTables = ReturnType<Tables["toJSON"]> & { readonly treatments?: Treatments };

/** A changefeed's catalog and routes in memory. A round moves them, so they are good only if that round commits. */
export class WorkingTables {
  readonly tables: Tables;
  readonly routes: Routes;
  /** What the configuration has changed since the last round, until a round takes it. */
  reselected: Reselection[] = [];
  private readonly treatments: () => Treatments;
  private stored: Stored;
  private storedRevision: number;

  private constructor(tables: Tables, rules: Rules, source: SourceConfig, stored: Stored | undefined, salt: string) {
    this.tables = tables;
    this.treatments = () => treatmentsIn(tables, rules, salt);
    this.routes = new Routes(tables, rules, source);
    this.stored = { tablesKey: stored?.tablesKey, dumpDigest: stored?.dumpDigest };
    this.storedRevision = tables.storedRevision;
  }

  static async load(storage: Storage, rules: Rules, source: SourceConfig, stored: Stored | undefined, salt: string) {
    const json = await loadStored(storage, stored?.tablesKey);
    const tables = json ? Tables.restore(json) : Tables.empty();
    const working = new WorkingTables(tables, rules, source, stored, salt);
    working.reselected = reselections(tables, rules, json?.treatments, working.treatments());
    if (json && (!json.treatments || working.reselected.length > 0)) working.storedRevision = -1;
    if (source.schemaSql !== undefined) await working.adopt(source.schemaSql, storage);
    return working;
  }

  /** Stores the catalog with a round if it has changed, and says where it is. */
  store(draft: RoundDraft): Stored {
    if (this.tables.storedRevision !== this.storedRevision) {
      const tablesKey = `${draft.key}.tables`;
      draft.upload(tablesKey, seal({ ...this.tables.toJSON(), treatments: this.treatments() } satisfies StoredTables));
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

export async function loadTables(storage: Storage, key: string | undefined): Promise<Tables> {
  const json = await loadStored(storage, key);
  return json ? Tables.restore(json) : Tables.empty();
}

async function loadStored({ objects }: Storage, key: string | undefined): Promise<StoredTables | undefined> {
  return key === undefined ? undefined : (await loadEnvelope<StoredTables>(objects, key)).head;
}
