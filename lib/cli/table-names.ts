/** The sources' tables that a name on the command line stands for. */
import { refuse } from "../config/refuse.ts";
import { sourceNamed } from "../config/sources.ts";
import { loadAllTables } from "../delivery/catalogs.ts";
import { manifestAt } from "../delivery/lag.ts";
import { loadState } from "../delivery/state.ts";
import { ChangeLog, storageOf } from "../log/log.ts";
import { withSource } from "../model/channel.ts";
import { lastTables } from "../ops/erase/catalogs.ts";
import { loadSettings } from "../ops/erase/settings.ts";
import { splitSource } from "../ops/patterns.ts";
import { compileRules, withoutSecrets } from "../rules/compile.ts";
import { type Column, idOf, isSameName, type TableName } from "../schema/table.ts";
import type { Deployment } from "./deployment.ts";

export interface SourceTable {
  readonly source: string;
  readonly table: TableName;
}

export const nameOf = ({ source, table }: SourceTable) => withSource(source, `${table.database}.${table.name}`);

export interface KnownTable extends SourceTable {
  /** Left out for a routed table that is gone. */
  readonly columns?: readonly Column[];
}

export async function knownTables({ storage, changefeeds }: Deployment): Promise<KnownTable[]> {
  const tablesOf = async (id: string) => {
    const state = (await loadState(storage, id))?.body;
    const manifest = await manifestAt(storage, state?.round);
    const all = await lastTables(state, manifest?.progress.tablesKey, (key) => loadAllTables(storage, key));
    return [...all].flatMap(([source, tables]) => {
      // A replay's catalog lacks the sink's tables that it has not met yet.
      const inherited = tables.inSink().filter((table) => !tables.catalog.entry(table));
      return [
        ...[...tables.catalog.tables(), ...inherited].map((table) => ({ source, table, columns: table.columns })),
        ...tables.targets.formerTables().map((table) => ({ source, table })),
      ];
    });
  };
  return (await Promise.all(changefeeds.map(tablesOf))).flat();
}

/** Those that have logged anything, even if they have been taken away since. */
export async function sourcesWithRows(deployment: Deployment, known: readonly SourceTable[]): Promise<string[]> {
  const { storage, changefeeds, sources } = deployment;
  const noted = await Promise.all(changefeeds.map((id) => loadSettings(storage, id)));
  const names = new Set([...sources, ...noted.flatMap((one) => one?.sources ?? [])].map(({ name }) => name));
  for (const { source } of known) names.add(source);
  const logged: string[] = [];
  for (const name of names) if ((await new ChangeLog(storageOf(storage, name)).shards()).length > 0) logged.push(name);
  // A log can be swept to nothing, and a stream can hold what is not logged yet.
  const isNoted = (name: string) => noted.some((one) => one?.sources.some((source) => source.name === name));
  return [...names].filter((name) => names.size === 1 || isNoted(name) || logged.includes(name));
}

/** A table's name, and the sources in which it is meant. */
interface Named {
  readonly table: TableName;
  readonly sources: readonly string[];
}

/** Either part of the name may be in backticks. Without them, a name with more dots is that of a known table. */
export function tableNamed(given: string, known: readonly SourceTable[], all: readonly string[], only?: string): Named {
  const spelt = (text: string) => known.find(({ table }) => `${table.database}.${table.name}` === text)?.table;
  const { source = only, rest } = spelt(given) ? { source: only, rest: given } : splitSource(given);
  if (source !== (only ?? source)) refuse(`${given} is not of source ${only}. Leave out one of the two.`);
  const named = all.map((name) => ({ name }));
  const { database, name } = spelt(rest) ?? parsed(rest);
  return { table: { database, name }, sources: source === undefined ? all : [sourceNamed(source, named).name] };
}

function parsed(text: string): TableName {
  const [, database, name] = /^(`(?:[^`]|``)+`|[^.`]+)\.(`(?:[^`]|``)+`|[^`]+)$/.exec(text) ?? [];
  const bare = (part: string) => (part.startsWith("`") ? part.slice(1, -1).replaceAll("``", "`") : part);
  return database && name ? { database: bare(database), name: bare(name) } : refuse("Name the table as <db>.<table>.");
}

/**
 * A source's own name means that table, in each of `sources`. Otherwise a target's name means all that have been routed
 * to it. `passedOver` are those that go to a target of the name, where it is also a source's.
 */
export async function tablesMeant(deployment: Deployment, { table, sources }: Named, known: readonly SourceTable[]) {
  const candidates = known.filter(({ source }) => sources.includes(source));
  const routed = await routedTo(deployment, table, candidates);
  const asNamed = sources.map((source) => ({ source, table }));
  const isOwn = (one: SourceTable) => isSameName(one.table, table);
  if (candidates.some(isOwn)) return { tables: asNamed, passedOver: routed.filter((one) => !isOwn(one)) };
  const others = asNamed.filter(({ source }) => !routed.some((one) => one.source === source));
  return { tables: [...routed, ...others], passedOver: [] };
}

async function routedTo({ storage, changefeeds }: Deployment, target: TableName, known: readonly SourceTable[]) {
  const routed = new Map<string, SourceTable>();
  for (const id of changefeeds) {
    const settings = await loadSettings(storage, id);
    if (!settings) continue;
    const rules = await compileRules(settings.rules, withoutSecrets({ info() {}, warn() {} }));
    for (const { source, table } of known) {
      if (!rules.includes(table) || !isSameName(rules.forSource(source, true).targetOf(table), target)) continue;
      routed.set(`${source} ${idOf(table)}`, { source, table: { database: table.database, name: table.name } });
    }
  }
  return [...routed.values()];
}
