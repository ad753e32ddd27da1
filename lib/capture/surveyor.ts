/**
 * Describes the tables that the catalog or a changefeed lacks, and begins the loads that are needed. The server shows
 * only the present, so a description counts only if no DDL has touched its table by the time the binlog has caught up.
 */
import { Stop } from "../base/errors.ts";
import { cascadesFrom } from "../schema/cascading.ts";
import { follow } from "../schema/ddl/follow.ts";
import type { Statement } from "../schema/ddl/statement.ts";
import { idOf, qualifiedName, type TableName } from "../schema/table.ts";
import {
  type ListedDatabase,
  type ListedTable,
  listDatabases,
  listMemoryTables,
  listTables,
  openTable,
  showTable,
} from "../sources/mysql/definitions.ts";
import { withTrueLabels } from "../sources/mysql/masked-labels.ts";
import { parsed } from "../sources/mysql/statement-text.ts";
import { SqlError } from "../stores/mysql/session.ts";
import { concerns, type SchemaFollower } from "./binlog/schema-follower.ts";
import { type LoadParts, logLoaded } from "./loads/load.ts";
import type { Loader } from "./loads/loader.ts";
import {
  type CapturedFeed,
  type FeedView,
  goneTables,
  type Need,
  needsOf,
  type Outlook,
  requireNotAhead,
  viewFeed,
} from "./needs.ts";
import type { Captured } from "./state/captured.ts";
import { loadRequests } from "./state/requests.ts";

const LOCK_WAIT_TIMEOUT = 1205;

export interface SurveyParts extends Omit<LoadParts, "pace"> {
  readonly feeds: readonly CapturedFeed[];
  readonly schema: SchemaFollower;
  readonly loader: Loader;
  isWanted(table: TableName): boolean;
}

interface Described extends ListedTable {
  readonly sql: string;
  readonly statement: Statement;
}

interface Findings {
  readonly databases: readonly ListedDatabase[];
  readonly tables: readonly Described[];
  readonly needs: readonly Need[];
  readonly gone: readonly TableName[];
}

export class Surveyor {
  private readonly parts: SurveyParts;
  private views: FeedView[] = [];
  private hasListed = false;

  constructor(parts: SurveyParts) {
    this.parts = parts;
  }

  /** Says whether it has done all that it found to do. */
  async look(restedMs: number): Promise<boolean> {
    const { storage, recorder, connections, turns, schema, config, feeds } = this.parts;
    const { agenda, catalog } = recorder;
    const requests = await loadRequests(storage);
    const views = await Promise.all(
      feeds.map((feed) =>
        viewFeed(
          storage,
          feed,
          this.views.find(({ id }) => id === feed.id),
        ),
      ),
    );
    this.views = views.filter((view) => view !== undefined);
    const outlook = { views: this.views, requests: requests.map(({ body }) => body), agenda, config, restedMs };

    if (!this.hasListed) await this.openMemoryTables();
    const touched: TableName[] = [];
    const listener = (table: TableName) => touched.push(table);
    schema.listeners.add(listener);
    const lists = agenda.isUnsure || !this.hasListed;
    const tables = lists ? await listTables(connections.control) : catalog.tables();
    const [findings, isWhole] = await this.find(tables, outlook, lists);
    const isUntouched = (table: TableName) => !touched.some((other) => concerns(other, table));

    const isDone = await turns.at(await connections.binlogEnd(), async () => {
      schema.listeners.delete(listener);
      requireNotAhead(this.views, recorder.segment);
      const kept = {
        databases: findings.databases.filter(({ name }) => isUntouched({ database: name, name: "" })),
        tables: findings.tables.filter(isUntouched),
        needs: findings.needs,
        gone: findings.gone.filter(isUntouched),
      };
      // A table that the binlog has not explained can have come by any of those statements.
      const isComplete =
        isWhole &&
        kept.tables.length === findings.tables.length &&
        touched.every((table) => table.name === "" || catalog.entry(table) || !lists);
      await this.record(kept);
      if (lists) agenda.isUnsure = !isComplete;
      if (kept.tables.length + kept.gone.length + requests.length > 0) await this.parts.commit();
      return isComplete;
    });
    this.hasListed ||= isDone;
    if (isDone && requests.length > 0) await storage.items.delete(requests);
    return isDone;
  }

  private async openMemoryTables(): Promise<void> {
    const { connections, isWanted, storage } = this.parts;
    for (const table of (await listMemoryTables(connections.control)).filter(isWanted)) {
      try {
        await openTable(connections.control, table);
      } catch (error) {
        if (!(error instanceof SqlError)) throw error;
        // Whoever holds its lock has opened it.
        if (error.errno === LOCK_WAIT_TIMEOUT) continue;
        if (error.passing) throw error;
        storage.runtime.log.warn(
          `The MEMORY table ${qualifiedName(table)} cannot be read, so a restart that empties it shows only once it is used. Grant SELECT on it.`,
        );
      }
    }
  }

  private async find(
    tables: readonly TableName[],
    outlook: Outlook,
    isListed: boolean,
  ): Promise<[Findings, isWhole: boolean]> {
    const { connections, recorder } = this.parts;
    const { catalog } = recorder;
    const needs = needsOf(tables, outlook);
    const [needed, present] = [new Set(needs.map(({ table }) => idOf(table))), new Set(tables.map(idOf))];
    // A changefeed that came late must also know the tables through which a cascade reaches its own.
    const isUnknown = (table: TableName) => this.views.some((view) => !view.tables.catalog.entry(table));
    const isLink = (table: TableName) =>
      needed.size > 0 && isUnknown(table) && cascadesFrom(catalog, table).some((child) => needed.has(idOf(child)));
    const gone = goneTables((table) => present.has(idOf(table)) || catalog.entry(table) !== undefined, outlook);

    const described: Described[] = [];
    let isWhole = true;
    for (const table of tables.filter((table) => needed.has(idOf(table)) || !catalog.entry(table) || isLink(table))) {
      const found = await this.describe(table);
      if (found === "busy") isWhole = false;
      else if (found) described.push(found);
    }
    const inUse = new Set(described.map(({ database }) => database));
    const listed = isListed || inUse.size > 0 ? await listDatabases(connections.control) : [];
    const databases = listed.filter(({ name }) => inUse.has(name) || !catalog.database(name));
    return [{ databases, tables: described, needs, gone }, isWhole];
  }

  /** What no changefeed wants need not be understood. */
  private async describe(table: TableName): Promise<Described | "busy" | undefined> {
    const isWanted = this.parts.isWanted(table);
    try {
      const shown = await showTable(this.parts.connections.control, table);
      const [statement] = shown ? await parsed(shown.sql, table.database) : [];
      if (shown && statement?.kind === "create-table") {
        const exact = isWanted ? await withTrueLabels(this.parts.connections.control, table, statement) : statement;
        return { ...shown, sql: exact.sql, statement: exact };
      }
      if (!shown || !isWanted) return undefined;
    } catch (error) {
      if (!(error instanceof SqlError)) throw error;
      if (error.errno === LOCK_WAIT_TIMEOUT) return "busy";
      if (!error.passing && !isWanted) return undefined;
      throw error.sortedWithGrant(
        `to describe ${qualifiedName(table)}`,
        "Grant SELECT on all of it, or leave it out with filter.rules.",
      );
    }
    throw new Stop(
      "unparsed-ddl",
      `The definition of ${qualifiedName(table)} cannot be parsed.`,
      "Please report this, and leave the table out with filter.rules.",
    );
  }

  private async record({ databases, tables, needs, gone }: Findings): Promise<void> {
    const { recorder, loader, storage } = this.parts;
    const { agenda, catalog, segment } = recorder;
    const drops = gone.map(
      (table): Captured => ({
        kind: "ddl",
        database: table.database,
        table: table.name,
        sql: `DROP TABLE IF EXISTS ${qualifiedName(table)}`,
      }),
    );
    logLoaded(this.parts, drops, false);
    for (const table of gone) agenda.note(table, { segment });

    const changes: Captured[] = [];
    for (const { name, sql } of databases) {
      for (const statement of await parsed(sql, name)) follow(catalog, statement);
      changes.push({ kind: "ddl", database: name, table: "", sql });
    }
    const needOf = new Map(needs.map((need) => [idOf(need.table), need]));
    const wanted = tables.flatMap((table) => {
      const need = needOf.get(idOf(table));
      const isRepeat = need && !need.isAsked && agenda.notes.get(table)?.wasDescribed;
      follow(catalog, table.statement, table);
      changes.push({ kind: "ddl", database: table.database, table: table.name, sql: table.sql });
      agenda.note(table, {
        segment,
        silenced: undefined,
        ...(need && { wasDescribed: true }),
        ...(isRepeat && { reloadedMs: storage.runtime.nowMs() }),
      });
      return need?.audience.length ? { table, audience: need.audience } : [];
    });
    logLoaded(this.parts, changes.concat(loader.begin(wanted)));
  }
}
