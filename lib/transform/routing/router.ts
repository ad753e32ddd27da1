/** Stands between the pipeline and a sink's writer: takes events under source names, and hands them on under targets'. */
import { Refusal } from "../../base/errors.ts";
import { QuickMap } from "../../base/quick-map.ts";
import type { LoggedChange } from "../../log/logged-change.ts";
import type { Shape } from "../../model/change.ts";
import { DEFAULT_SOURCE_NAME } from "../../model/channel.ts";
import type { StaleMark } from "../../model/stale.ts";
import { type DdlEvent, type LoadEvent, type RowEvent, type TableVersion, tableVersion } from "../../schema/events.ts";
import { idOf, isSameName, qualifiedName, type Table, tableOfId } from "../../schema/table.ts";
import type { LoadWriter } from "../load-writer.ts";
import { claim, claimKnown, followRules, ownName } from "./check.ts";
import { foreignKeysLeftOut } from "./constraints.ts";
import type { MergedTable } from "./merged-table.ts";
import { Merging } from "./merging.ts";
import { type RouterParts, stampsFrom } from "./parts.ts";
import { markIfRespelt } from "./shard-marks.ts";
import { routeStatement } from "./statements.ts";
import { onWay, type Way, wayTo } from "./way.ts";

/** `undefined` where no rule has ever had a target. Throws a `Stop` if the rules would split a table, or join two. */
export function openRouter(parts: RouterParts): Router | undefined {
  const { tables, rules } = parts;
  if (!rules.hasTargets && tables.targets.isEmpty) return undefined;
  if (!tables.targets.isChecked) followRules(tables, rules);
  return new Router(parts);
}

export class Router implements LoadWriter {
  readonly load: LoadWriter["load"];
  readonly withoutLoadEnds: string | undefined;
  private readonly parts: RouterParts;
  private readonly merging: Merging;
  private readonly ways = new QuickMap<TableVersion, Way>();
  private readonly mergedVersions = new Map<Table, TableVersion>();
  /** The catalog's revision when each shape was last expected. */
  private readonly expected = new QuickMap<Shape, number>();
  /** The names that shards have been given so far by the statement under way. */
  private readonly formerShards = new Set<string>();
  private hasCaughtUp = false;

  constructor(parts: RouterParts) {
    this.parts = parts;
    this.merging = new Merging(parts);
    this.withoutLoadEnds = parts.writer.withoutLoadEnds;
    this.load = parts.writer.load && ((event) => this.routeLoad(event));
  }

  /** Before each statement that is due. The sink has the tables that a replay has only been told of on its way to its start. */
  catchUp(): void {
    if (this.parts.isReplay && !this.hasCaughtUp) claimKnown(this.parts.tables, this.parts.rules);
    this.hasCaughtUp = true;
  }

  /** For each row, before its transaction has a commit-ts: a merged table may have to be made or widened first. */
  expect(change: LoggedChange): void {
    const { tables, rules, clock } = this.parts;
    const { shape } = change;
    if (this.expected.get(shape) === tables.catalog.revision) return;
    this.expected.set(shape, tables.catalog.revision);
    const table = tables.catalog.get(shape.database, shape.table);
    if (!table || tables.targets.settled.has(table) || claim(table, tables, rules).shard === undefined) return;
    const into = tables.targets.mergedInto(claim(table, tables, rules)) as MergedTable;
    const before = into.table;
    this.catchUp();
    this.merging.define(rules.select(table).table, () => clock.before(change));
    if (into.table !== before) this.ways.clear();
    tables.targets.settled.add(table);
  }

  /** `undefined` if `expect` or `wayFor` would have anything to do for the shape. */
  settledWay(shape: Shape, version: TableVersion): Way | undefined {
    return this.expected.get(shape) === this.parts.tables.catalog.revision ? this.ways.get(version) : undefined;
  }

  row(event: RowEvent, seq: number): void {
    this.parts.writer.row(onWay(event, this.wayFor(event.table)), seq);
  }

  /** Throws a `Refusal` for a shard that has left its table. */
  wayFor(version: TableVersion): Way {
    return this.ways.get(version) ?? this.wayOf(version);
  }

  async ddl({ commitTs, hasMoreRenames, ...ddl }: DdlEvent): Promise<void> {
    const { tables, clock } = this.parts;
    // TRUNCATE leaves a definition as it is, and the shard empty.
    const table = tables.catalog.entry(ddl.subject)?.table;
    if (table) tables.targets.settled.delete(table);
    this.expected.clear();
    const { revision } = tables.targets;
    const stamp = stampsFrom(commitTs, clock);
    await routeStatement(this.parts, ddl, stamp);
    const { renamedFrom: from, subject } = ddl;
    if (from && (this.formerShards.delete(idOf(from)) || this.parts.rules.isMerged(from)))
      this.formerShards.add(idOf(subject));
    if (!hasMoreRenames) {
      const keys = foreignKeysLeftOut(this.parts, [...this.formerShards].map(tableOfId));
      this.formerShards.clear();
      for (const key of keys) await routeStatement(this.parts, key, stamp);
    }
    if (tables.targets.revision !== revision) this.ways.clear();
  }

  redefine(version: TableVersion): void {
    const { tables, rules, clock, writer } = this.parts;
    if (claim(version.table, tables, rules).shard === undefined) writer.redefine?.(this.wayOf(version).table);
    else this.merging.reselect(version.table, stampsFrom(version.version, clock));
  }

  /** A merged table has one mark for each cause, like any other. It names the first shard that has it. */
  stale(marks: readonly StaleMark[]): void {
    const groups = new Map<string, { mark: StaleMark; shard: string | undefined; count: number }>();
    for (const { source = DEFAULT_SOURCE_NAME, ...mark } of marks) {
      const { shard, ...table } = this.parts.rules.forSource(source, true).targetOf(mark.table);
      const id = JSON.stringify([table, mark.cause]);
      const group = groups.get(id) ?? { mark: { ...mark, table }, shard, count: 0 };
      groups.set(id, { ...group, count: group.count + 1 });
    }
    this.parts.writer.stale?.(
      [...groups.values()].map(({ mark, shard, count }) => {
        const others = count > 1 ? ` and ${count - 1} more` : "";
        return shard === undefined ? mark : { ...mark, reason: `Shard ${shard}${others}: ${mark.reason}` };
      }),
    );
  }

  private routeLoad(event: LoadEvent): void {
    const { tables, rules, writer } = this.parts;
    const { shard, ...table } = claim(event.table, tables, rules);
    const into = tables.targets.mergedInto(table);
    const source = into?.source ?? event.table;
    if (event.phase === "begin" && !event.endless && into?.respelt.delete(shard as string)) tables.targets.revision++;
    writer.load?.({ ...event, table, source, ...(shard !== undefined && { shard }) });
  }

  private wayOf(version: TableVersion): Way {
    const { tables, rules } = this.parts;
    const source = ownName(version.table);
    const { shard, ...target } = claim(source, tables, rules);
    let way: Way = { table: version };
    if (shard !== undefined) {
      const into = tables.targets.mergedInto(target) as MergedTable;
      if (!into.layoutOf(shard) || !into.table)
        throw new Refusal(`${qualifiedName(source)} is no longer a shard of ${qualifiedName(target)}.`);
      markIfRespelt(this.parts, into, shard, source);
      const table = this.mergedVersions.get(into.table) ?? {
        ...tableVersion(into.table, into.version),
        source: into.source,
      };
      this.mergedVersions.set(into.table, table);
      way = wayTo({ table, shard }, version);
    } else if (!isSameName(source, target)) {
      way = { table: { ...version, table: { ...version.table, ...target }, source } };
    }
    this.ways.set(version, way);
    return way;
  }
}
