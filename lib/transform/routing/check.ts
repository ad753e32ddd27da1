/** Finds what is wrong with routes before a row is delivered: against a schema dump, and against what the sink has. */
import { Stop } from "../../base/errors.ts";
import type { Rules } from "../../rules/rules.ts";
import type { Target } from "../../rules/targets.ts";
import { isSameName, qualifiedName, type Table, type TableName } from "../../schema/table.ts";
import { isHelperTable } from "../ddl/shadow-tables.ts";
import type { Tables } from "../tables.ts";
import type { MergedTable } from "./merged-table.ts";
import { type Claimant, Targets } from "./targets.ts";
import { layoutOf } from "./union.ts";

const REJOINED = "It was filtered out, and meanwhile its merged table may have lost columns or the key that it has.";
const OUTLIVED = "It was dropped or renamed while it was filtered out, and its merged table still has its rows.";

/** Throws a `Stop` if two of the tables have one target, or cannot be merged. `targets` may know other sources' tables. */
export function checkRoutes(known: readonly Table[], rules: Rules, targets = new Targets()): void {
  const merged = new Set<MergedTable>();
  for (const table of rules.hasTargets ? known : []) {
    if (table.view || !rules.includes(table)) continue;
    const target = rules.targetOf(table);
    targets.claim(table, target);
    const into = targets.mergedInto(target);
    into?.put(target.shard as string, layoutOf(rules.select(table).table), false);
    if (into) merged.add(into);
  }
  for (const table of merged) table.union();
}

/** Throws a `Stop` if the rules now send a table elsewhere than its rows have gone. */
export function followRules(tables: Tables, rules: Rules): void {
  const { targets, catalog, stale } = tables;
  // Without routes, tables went out under their own names. A shard has no claim either while it is filtered out.
  for (const name of targets.isEmpty ? tables.namesInSink() : []) {
    // The sink keeps a table whose DROP was filtered out.
    const table: Claimant = catalog.entry(name)?.table ?? name;
    const wasShard = rules.isMerged(table) && targets.mergedInto(rules.targetOf(table))?.table !== undefined;
    // Neither a view nor a table that is renamed out of the filter gets a name that is another's.
    const wasLeftOut = (table.view || !rules.includes(table)) && targets.isTaken(table);
    if (!wasShard && !wasLeftOut) targets.claim(table, ownName(table));
  }
  // Also one that has been dropped or renamed meanwhile, since the sink was not told.
  for (const { source, target } of targets.parkedShards().filter(({ source }) => rules.includes(source))) {
    if (!isSameTarget(target, rules.targetOf(source))) throw moved(source, target, rules.targetOf(source));
    targets.claim(source, target);
    stale.mark(source, "settings", catalog.entry(source) || tables.isInherited(source) ? REJOINED : OUTLIVED);
  }
  for (const { source, target } of targets.claims()) {
    const now = rules.targetOf(source);
    const isIncluded = rules.includes(source);
    const isMoved = isIncluded && !isSameTarget(target, now);
    const isInSink = tables.isInSink(source);
    if (isMoved && !source.view && isInSink) throw moved(source, target, now);
    const isShardOut = !isIncluded && target.shard !== undefined;
    if (isShardOut && isInSink) targets.park({ source, target }, tables.isInherited(source));
    else if (isShardOut || isMoved) targets.release(source);
  }
  for (const table of claimKnown(tables, rules))
    if (rules.isMerged(table) && tables.isPublished(table)) stale.mark(table, "settings", REJOINED);
  targets.isChecked = true;
}

/** Returns the tables that had no target yet. */
export function claimKnown(tables: Tables, rules: Rules): Table[] {
  const { catalog, targets } = tables;
  const unclaimed = catalog
    .tables()
    .filter((table) => !targets.of(table) && !table.view && rules.includes(table) && !isHelperTable(catalog, table));
  for (const table of unclaimed) claim(table, tables, rules);
  return unclaimed;
}

/** Gives a table its target, or throws a `Stop`. One that is filtered out keeps its own while the sink has its rows. */
export function claim(source: Claimant, tables: Tables, rules: Rules): Target {
  const { targets, catalog } = tables;
  // A load that was under way is still closed for a parked shard, which must not pass for its return.
  const known = targets.of(source) ?? targets.parkedAt(source);
  if (known) return known;
  const target = rules.targetOf(source);
  const holder = target.shard === undefined ? targets.claimsTo(target)[0]?.source : undefined;
  if (holder && !rules.includes(holder)) {
    if (tables.isInSink(holder)) throw occupied(source, target, holder);
    if (catalog.referencesTo(holder).length === 0) targets.release(holder);
  }
  targets.claim(source, target);
  return target;
}

export function ownName({ database, name }: TableName): Target {
  return { database, name };
}

function isSameTarget(one: Target, other: Target): boolean {
  return isSameName(one, other) && one.shard === other.shard;
}

function moved(source: TableName, was: Target, now: Target): Stop {
  const place = (target: Target) => `${target.shard === undefined ? "" : "the merged table "}${qualifiedName(target)}`;
  return new Stop(
    "route",
    `${qualifiedName(source)} has been delivered to ${place(was)}, and the rules now send it to ${place(now)}, which would split it.`,
    "Put the rule back and resume, or give the new rules a changefeed of their own.",
  );
}

function occupied(source: TableName, target: Target, holder: TableName): Stop {
  return new Stop(
    "route",
    `${qualifiedName(source)} would go to ${qualifiedName(target)}, which holds the rows of ${qualifiedName(holder)} from before the filter left that out.`,
    `Give ${qualifiedName(source)} another target, or filter it out, and resume.`,
  );
}
