/** Turns the rule settings of a changefeed into `Rules`. Whatever is wrong with their syntax is a `UsageError`. */
import { type Log, warningOnce } from "../base/runtime.ts";
import { refuse, within } from "../config/refuse.ts";
import type { MaskConfig, RulesConfig } from "../config/rules.ts";
import { DEFAULT_SOURCE_NAME } from "../model/channel.ts";
import { isGhostTable, realNamesFor } from "../schema/migration.ts";
import { isSystemDatabase } from "../schema/system.ts";
import { qualifiedName, type Table, type TableName } from "../schema/table.ts";
import type { ReadSecret } from "../stores/stores.ts";
import { compileMasking, compileSelector, exposureOf, fateOf, reveals } from "./columns.ts";
import { compileEventFilter } from "./event-filter.ts";
import { hashMask, type Mask, redactMask } from "./masks.ts";
import { tableMatcher } from "./matcher.ts";
import type { Rules } from "./rules.ts";
import { type Fate, selectColumns } from "./select.ts";
import { routing } from "./targets.ts";

export const DEFAULT_RULES: RulesConfig = {
  caseSensitive: false,
  tables: ["*.*"],
  eventFilters: [],
  selectors: [],
  masks: [],
  dispatchers: [],
};

export interface RulesEnvironment {
  readonly log: Log;
  readonly readSecret: ReadSecret;
  readonly readVariable?: (name: string) => string | undefined;
}

/** For compiling rules that will mask nothing, and so need no real key. */
export function withoutSecrets(log: Log): RulesEnvironment {
  return { log, readSecret: async () => "unused", readVariable: () => "unused" };
}

interface Search<Compiled> {
  (table: TableName): Compiled[];
  readonly all: readonly Compiled[];
}

export async function compileRules(config: RulesConfig, environment: RulesEnvironment): Promise<Rules> {
  const warn = warningOnce(environment.log);
  /** Compiles each entry of a list, and gives back a search for those whose matcher takes a table. */
  function entries<Entry extends { matcher: readonly string[] }, Compiled>(
    setting: string,
    list: readonly Entry[],
    compile: (entry: Entry, at: number) => Compiled,
  ): Search<Compiled> {
    const all = list.map((entry, at) =>
      within(`${setting}, entry ${at + 1}`, () => ({
        matches: tableMatcher(entry.matcher, config.caseSensitive),
        compiled: compile(entry, at),
      })),
    );
    const search = (table: TableName) => all.filter(({ matches }) => matches(table)).map(({ compiled }) => compiled);
    return Object.assign(search, { all: all.map(({ compiled }) => compiled) });
  }

  const methods = await Promise.all(config.masks.map((mask) => openMask(mask, environment)));
  const included = within("filter.rules", () => tableMatcher(config.tables, config.caseSensitive));
  const filtersOf = entries("filter.event-filters", config.eventFilters, (entry) => compileEventFilter(entry, warn));
  const selectorsOf = entries("sink.column-selectors", config.selectors, ({ columns }) => compileSelector(columns));
  const dispatchersOf = entries("sink.dispatchers", config.dispatchers, (entry) => entry);
  const routesOf = entries("the targets of sink.dispatchers", config.routes ?? [], (entry) => entry);
  const masksOf = entries("sink.column-masks", config.masks, ({ columns }, at) =>
    compileMasking(columns, methods[at] as Mask),
  );
  const followsMigrations = !config.keepsShadowTables;
  const includes = (table: TableName) =>
    !isSystemDatabase(table.database) && included(table) && !(followsMigrations && isShadow(table));

  function fatesIn(table: TableName): (column: string) => Fate {
    const [[selector], masks] = [selectorsOf(table), masksOf(table)];
    return (column) => fateOf(column, selector, masks);
  }

  function meet(table: Table): void {
    for (const { idle } of [...selectorsOf(table).slice(0, 1), ...masksOf(table)]) idle.meet(table);
  }

  /** Whoever made it, a table with such a name may be a copy of one whose secrets it would not keep. */
  function isShadow(table: TableName): boolean {
    if (isGhostTable(table.name)) return true;
    const secrecyOf = (name: string) => [
      ...selectorsOf({ ...table, name }).slice(0, 1),
      ...masksOf({ ...table, name }),
    ];
    const real = realNamesFor(table.name).find((name) =>
      secrecyOf(name).some((rule) => !secrecyOf(table.name).includes(rule)),
    );
    if (real !== undefined)
      warn(`${qualifiedName(table)} is left out, as a copy of a table with hidden or masked columns.`);
    return real !== undefined;
  }

  const rules: Rules = {
    ...routing(routesOf.all, routesOf, DEFAULT_SOURCE_NAME, false),
    forSource: (source, isOneOfSeveral) => ({ ...rules, ...routing(routesOf.all, routesOf, source, isOneOfSeveral) }),
    hasSecrets: config.selectors.length + config.masks.length > 0,
    followsMigrations,
    includes,
    ignoresRows: (table, operation) => filtersOf(table).some((filter) => filter.kinds.has(operation)),
    ignoresDdl: (table, type, sql) =>
      filtersOf(table).some((filter) => filter.kinds.has(type) || filter.matchesSql(sql)),
    rowFilter(table) {
      const tests = filtersOf(table).flatMap((filter) => filter.rowTests(table));
      if (tests.length === 0) return undefined;
      return (operation, before, after) => tests.some((test) => test(operation, before, after));
    },
    covers: (table) => table.name !== "" && selectorsOf(table).length + masksOf(table).length > 0,
    exposure: (table, column) => exposureOf(fatesIn(table)(column)),
    reveals: ([table, column], [newTable, newColumn]) => reveals(fatesIn(table)(column), fatesIn(newTable)(newColumn)),
    looksAlike(...names) {
      const [was, is] = names.map(([table, column]) => rules.treatments(table, "")(column));
      return was === is;
    },
    warnOfIdleRules(known = []) {
      const entries = [...selectorsOf.all, ...masksOf.all];
      if (entries.some(({ idle }) => idle.hasUnmatched)) for (const table of known) if (includes(table)) meet(table);
      for (const { idle } of entries) idle.takeWarnings().forEach(warn);
      for (const [at, { idle }] of masksOf.all.entries()) {
        if (known.length > 0 && !idle.hasMetTable)
          warn(`The mask of ${JSON.stringify(config.masks[at]?.matcher)} has met no table so far.`);
      }
    },
    triedPaths: () => masksOf.all.map(({ idle }) => idle.triedPaths),
    noteTriedPaths(byMask) {
      for (const [at, { idle }] of masksOf.all.entries())
        for (const [written, hasSelected] of byMask[at] ?? []) idle.notePath(written, hasSelected);
    },
    treatments(table, salt) {
      const fates = fatesIn(table);
      return (column) => {
        const fate = fates(column);
        return typeof fate === "string" ? fate : fate.fingerprint(salt);
      };
    },
    select(table) {
      meet(table);
      return selectColumns(table, fatesIn(table), dispatchersOf(table)[0], warn);
    },
  };
  return rules;
}

async function openMask(mask: MaskConfig, environment: RulesEnvironment): Promise<Mask> {
  if (mask.method === "redact") return redactMask;
  const { readSecret, readVariable = (name) => process.env[name] } = environment;
  const [place, key] =
    "secret" in mask.key
      ? [`the secret ${mask.key.secret}`, await readSecret(mask.key.secret)]
      : [`the environment variable ${mask.key.env}`, readVariable(mask.key.env)];
  return hashMask(
    key || refuse(`A hash mask needs a key. Put one in ${place}, for example from: openssl rand -hex 32`),
  );
}
