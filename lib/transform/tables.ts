/** The catalog, the version under which each table is being published, its loads and its stale marks. All move in source order. */

import { createHash } from "node:crypto";
import { requireFormat } from "../base/errors.ts";
import type { Shape } from "../model/change.ts";
import type { Following } from "../model/following.ts";
import { type LedgerEntry, LoadLedger } from "../ordering/loads/ledger.ts";
import type { Selection } from "../rules/rules.ts";
import { Catalog } from "../schema/catalog.ts";
import { type DdlEvent, DdlType, type TableVersion, tableVersion } from "../schema/events.ts";
import { type Table, type TableName, tableId, tableOfId } from "../schema/table.ts";
import { TableMap } from "../schema/table-map.ts";
import { type Beside, type StoredTargets, Targets } from "./routing/targets.ts";
import { StaleMarks, type StoredMark } from "./stale-marks.ts";

/** Format 2 added stale marks and loads, and format 3 other sources and connectors. */
const FORMAT = 3;

/** The digest of the visible definition tells when a version no longer fits, whatever changed it. */
type Published = readonly [version: string, digest: string];

/** The connectors that have written to a table. */
interface Writers extends TableName {
  /** The latest to join is last. */
  readonly connectors: readonly string[];
}

interface StoredParts {
  readonly published: readonly (readonly [string, Published])[];
  readonly stale: readonly StoredMark[];
  readonly loads: readonly LedgerEntry[] | undefined;
  readonly otherLoads: readonly (readonly [connector: string, loads: readonly LedgerEntry[]])[] | undefined;
  readonly following: readonly Following[] | undefined;
  readonly writers: readonly Writers[] | undefined;
  readonly targets: StoredTargets | undefined;
  readonly leftOut: readonly TableName[] | undefined;
  readonly inherited: readonly Table[] | undefined;
}

export class Tables {
  readonly catalog: Catalog;
  readonly stale: StaleMarks;
  /** That of the connector whose round it is: a ledger holds positions. */
  loads: LoadLedger;
  /** Kept only for a stream with several connectors. */
  readonly writers: TableMap<Writers>;
  /** For a sequenced log, in place of `loads`. */
  readonly following: TableMap<Following>;
  readonly targets: Targets;
  /** Tables that the sink has, and that the filter has since kept their changes from. */
  readonly leftOut: TableMap<TableName>;
  /** Tables that the sink had before a replay, as they were then. The catalog may not have met them since. */
  private readonly inherited: TableMap<Table>;
  private readonly ledgers: Map<string | undefined, LoadLedger>;
  private readonly published: Map<string, Published>;
  private readonly versions = new Map<string, { visible: Table; version: TableVersion }>();
  private versionChanges = 0;
  private mapChanges = 0;

  private constructor(catalog: Catalog, stored: Partial<StoredParts>, beside: Beside | undefined) {
    const { loads, otherLoads = [] } = stored;
    this.catalog = catalog;
    this.targets = new Targets(stored.targets, beside);
    this.following = new TableMap(stored.following, () => this.mapChanges++);
    this.writers = new TableMap(stored.writers, () => this.mapChanges++);
    this.leftOut = new TableMap(stored.leftOut, () => this.mapChanges++);
    this.inherited = new TableMap(stored.inherited, () => this.mapChanges++);
    this.loads = new LoadLedger(loads);
    this.ledgers = new Map([[undefined, this.loads]]);
    for (const [connector, entries] of otherLoads) this.ledgers.set(connector, new LoadLedger(entries));
    this.stale = new StaleMarks(stored.stale);
    this.published = new Map(stored.published);
  }

  static empty(beside?: Beside): Tables {
    return new Tables(Catalog.empty(), {}, beside);
  }

  static restore(stored: ReturnType<Tables["toJSON"]>, beside?: Beside): Tables {
    requireFormat("The stored catalog", stored.format, FORMAT);
    const catalog = Catalog.restore(stored.catalog);
    const inherited = () =>
      catalog
        .tables()
        .map(({ database, name }) => ({ table: { database, name }, inherited: true, mayBeMidLoad: true }));
    return new Tables(catalog, { ...stored, loads: stored.loads ?? inherited() }, beside);
  }

  toJSON(): StoredParts & { format: number; catalog: ReturnType<Catalog["toJSON"]> } {
    const [first, ...others] = [...this.ledgers].map(
      ([connector = "", ledger]) => [connector, ledger.toJSON()] as const,
    );
    return {
      format: FORMAT,
      catalog: this.catalog.toJSON(),
      published: [...this.published],
      stale: this.stale.toJSON(),
      loads: first?.[1],
      otherLoads: others.length > 0 ? others : undefined,
      following: this.following.toJSON(),
      writers: this.writers.toJSON(),
      targets: this.targets.toJSON(),
      leftOut: this.leftOut.toJSON(),
      inherited: this.inherited.toJSON(),
    };
  }

  /** As stored: nothing but which tables the sink has, and where. The router learns their merged tables' columns anew. */
  forReplay(): ReturnType<Tables["toJSON"]> {
    const { targets } = this;
    const next = new Tables(Catalog.empty(), { inherited: this.inSink(), leftOut: this.leftOut.toJSON() }, undefined);
    for (const { source, target } of targets.claims()) if (next.isInSink(source)) next.targets.claim(source, target);
    for (const shard of targets.parkedShards()) next.targets.park(shard, true);
    return next.toJSON();
  }

  /** Before each round. `undefined` is a stream's first connector, and any other source. */
  turnTo(connector: string | undefined): void {
    this.loads = this.ledgers.get(connector) ?? new LoadLedger();
    this.ledgers.set(connector, this.loads);
  }

  /** Rises whenever there is something new to store. */
  get storedRevision(): number {
    const loads = [...this.ledgers.values()].reduce((sum, { revision }) => sum + revision, 0);
    return this.revision + this.stale.revision + loads + this.mapChanges + this.targets.revision;
  }

  /** Rises whenever a table's rows may have to be routed anew. */
  get revision(): number {
    return this.catalog.revision + this.versionChanges;
  }

  /** The current version of a table, or a new one starting at `commitTs` if what sinks see of it has changed. */
  versionOf(shape: Shape, { table: visible }: Selection, commitTs: bigint): TableVersion {
    const id = tableId(shape.database, shape.table);
    const known = this.versions.get(id);
    if (known?.visible === visible) return known.version;

    const digest = digestOf(visible);
    if (this.published.get(id)?.[1] !== digest) this.publish(id, [String(commitTs), digest]);
    const number = BigInt((this.published.get(id) as Published)[0]);
    const version = known?.version.version === number ? known.version : tableVersion(visible, number);
    this.versions.set(id, { visible, version });
    return version;
  }

  isPublished({ database, name }: TableName): boolean {
    return this.published.has(tableId(database, name));
  }

  /** Also true of a table that it was given before a replay. */
  isInSink(table: TableName): boolean {
    return this.isPublished(table) || this.isInherited(table);
  }

  isInherited(table: TableName): boolean {
    return this.inherited.get(table) !== undefined;
  }

  /** Whether or not the catalog still has them. */
  namesInSink(): TableName[] {
    const inherited = this.inherited.values().map(({ database, name }) => tableId(database, name));
    return [...new Set([...this.published.keys(), ...inherited])].map(tableOfId);
  }

  /** Those of them whose definition is known. */
  inSink(): Table[] {
    const published = this.catalog.tables().filter((table) => this.isPublished(table));
    const isMet = (table: Table) => this.isPublished(table) && this.catalog.entry(table);
    return [...published, ...this.inherited.values().filter((table) => !isMet(table))];
  }

  isPublishedAs(visible: Table): boolean {
    return this.published.get(tableId(visible.database, visible.name))?.[1] === digestOf(visible);
  }

  /** Opens a version with neither a DDL nor a row. */
  redefine(visible: Table, commitTs: bigint): TableVersion {
    this.publish(tableId(visible.database, visible.name), [String(commitTs), digestOf(visible)]);
    return tableVersion(visible, commitTs);
  }

  /** A version is never reopened: after a DDL, rows go to the DDL's version or to a later one. */
  follow(event: DdlEvent, arrivalMs: number): void {
    const { type, subject, after, renamedFrom, commitTs } = event;
    this.stale.follow(event, arrivalMs);
    const id = tableId(subject.database, subject.name);
    const moved = renamedFrom && this.inherited.get(renamedFrom);
    if (moved) this.inherited.remove(moved);
    if (moved) this.inherited.put({ ...moved, ...tableOfId(id) });
    if (type === DdlType.dropTable || type === DdlType.dropDatabase) this.inherited.remove(subject);
    if (renamedFrom) this.publish(tableId(renamedFrom.database, renamedFrom.name), undefined);
    if (subject.name !== "") this.publish(id, after && [String(commitTs), digestOf(after)]);
    if (event.leavesFilter && after && !after.view) this.leftOut.put(tableOfId(id));
    if (type !== DdlType.dropDatabase) return;
    for (const table of this.published.keys()) if (table.startsWith(id)) this.publish(table, undefined);
  }

  private publish(id: string, published: Published | undefined): void {
    if (published) this.published.set(id, published);
    else this.published.delete(id);
    this.versions.delete(id);
    this.versionChanges++;
  }
}

function digestOf(table: Table): string {
  return createHash("sha256").update(JSON.stringify(table)).digest("base64").slice(0, 16);
}
