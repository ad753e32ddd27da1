/** A changefeed's catalogs in memory, one for each source. A round moves them, so they are good only if that round commits. */
import { Stop } from "../base/errors.ts";
import { sourcesOf } from "../config/sources.ts";
import { loadEnvelope, seal } from "../log/envelope.ts";
import type { Storage } from "../log/log.ts";
import { DEFAULT_SOURCE_NAME } from "../model/channel.ts";
import type { Rules } from "../rules/rules.ts";
import type { Sink } from "../sinks/sink.ts";
import { keepMarks } from "../transform/kept-marks.ts";
import { followRules } from "../transform/routing/check.ts";
import { Tables } from "../transform/tables.ts";
import { channelIn } from "./progress.ts";
import type { RoundDraft } from "./rounds.ts";
import { type ChangefeedState, repeatsNothing } from "./state.ts";
import { type StoredTables, WorkingTables } from "./working-tables.ts";

/** One object, since the sources' routes depend on each other. The default source lies at the top. */
interface StoredCatalogs extends StoredTables {
  readonly otherSources?: readonly (readonly [string, StoredTables])[] | undefined;
}

export class Catalogs {
  /** Also those of sources that the changefeed no longer reads. The default source's comes first. */
  readonly all: readonly WorkingTables[];
  private key: string | undefined;

  private constructor(all: readonly WorkingTables[], key: string | undefined) {
    this.all = all;
    this.key = key;
  }

  static async load(storage: Storage, key: string | undefined, state: ChangefeedState, rules: Rules, sink: Sink) {
    const sources = sourcesOf(state);
    const json = key === undefined ? await inherit(storage, state, sink) : await loadStored(storage, key);
    const restored = restore(json, sourcesKnownTo(state));
    const isOneOfSeveral =
      restored.filter(({ source, tables }) => sources.includes(source) || tables.catalog.tables().length > 0).length >
      1;
    const all = restored.map(({ source, tables, stored }) => {
      const salt = stored?.salt ?? state.incarnation;
      const working = new WorkingTables(source, tables, rules.forSource(source, isOneOfSeveral), stored, salt);
      if (stored && key === undefined) {
        keepMarks(tables, state.former?.laterMarks);
        working.hasNewMarks ||= tables.stale.tableCount > 0;
        working.markUnstored();
      }
      if (!sources.includes(source)) working.leave(storage.runtime.nowMs());
      return working;
    });
    // Whichever source has the first round, each table that is in the sink must have claimed its name by then.
    for (const { source, tables, rules } of isOneOfSeveral ? all : [])
      if (sources.includes(source) || tables.targets.isEmpty) followRules(tables, rules);
    return new Catalogs(all, key);
  }

  of(source: string): WorkingTables {
    return this.all.find((working) => working.source === source) as WorkingTables;
  }

  /** Stores them with a round if any has changed, and says where they are. */
  store(draft: RoundDraft): string | undefined {
    if (!this.all.some(({ hasChanged }) => hasChanged)) return this.key;
    const [first, ...others] = this.all.map((working) => [working.source, working.store()] as const);
    const stored = { ...(first?.[1] as StoredTables), otherSources: others.length > 0 ? others : undefined };
    this.key = `${draft.key}.tables`;
    draft.upload(this.key, seal(stored satisfies StoredCatalogs));
    return this.key;
  }
}

/** After a replay, its marks are all that is left of a source that is no longer read. */
export function sourcesKnownTo(state: ChangefeedState): string[] {
  return [...sourcesOf(state), ...(state.keptMarks ?? []).flatMap(({ source }) => source ?? [])];
}

/** Of the source that `storage` is a view of. */
export async function loadTables(storage: Storage, key: string | undefined): Promise<Tables> {
  const { source } = channelIn(storage);
  return (await loadAllTables(storage, key, [source])).get(source) as Tables;
}

/** By source: those that are stored, and those that are named. */
export async function loadAllTables(storage: Storage, key: string | undefined, sources: readonly string[] = []) {
  return new Map(restore(await loadStored(storage, key), sources).map(({ source, tables }) => [source, tables]));
}

/** Empty catalogs, for a replay to fill, that still know which tables the sink has and under which rules. */
async function inherit(storage: Storage, state: ChangefeedState, sink: Sink): Promise<StoredCatalogs | undefined> {
  // The time alone does not tell a new prefix from an old one, nor how far a lake's own tables have come.
  if (!state.former || !((await sink.hasTables?.()) ?? repeatsNothing(state))) return undefined;
  const former = await loadFormer(state, (key) => loadStored(storage, key));
  if (!former) return undefined;
  const [first, ...others] = restore(former, []).map(({ source, tables, stored }) => {
    const { treatments, salt = state.former?.incarnation } = stored ?? {};
    return [source, { ...tables.forReplay(), treatments, salt }] as const;
  });
  return first && { ...first[1], otherSources: others };
}

/** The catalogs from before a replay. It is also the cure for damaged ones, which therefore count as none. */
export function loadFormer<Loaded>(
  state: ChangefeedState | undefined,
  load: (key: string | undefined) => Promise<Loaded>,
): Promise<Loaded> {
  return load(state?.former?.tablesKey).catch((error) =>
    error instanceof Stop ? load(undefined) : Promise.reject(error),
  );
}

function restore(json: StoredCatalogs | undefined, sources: readonly string[]) {
  const first = { source: DEFAULT_SOURCE_NAME, stored: json, tables: json ? Tables.restore(json) : Tables.empty() };
  const others = new Map(json?.otherSources);
  const names = new Set([...others.keys(), ...sources.filter((source) => source !== DEFAULT_SOURCE_NAME)]);
  const restored = [...names].map((source) => {
    const [stored, beside] = [others.get(source), { source, first: first.tables.targets }];
    return { source, stored, tables: stored ? Tables.restore(stored, beside) : Tables.empty(beside) };
  });
  return [first, ...restored];
}

async function loadStored({ objects }: Storage, key: string | undefined): Promise<StoredCatalogs | undefined> {
  return key === undefined ? undefined : (await loadEnvelope<StoredCatalogs>(objects, key)).head;
}
